import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Has the tests' issuer judge each token, as MSK has IAM do. */
public final class MskVerifier implements AuthenticateCallbackHandler {
  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  @Override
  public void configure(Map<String, ?> all, String mechanism, List<AppConfigurationEntry> jaas) {}

  @Override
  public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
    if (!(callbacks[0] instanceof OAuthBearerValidatorCallback login)) {
      throw new UnsupportedCallbackException(callbacks[0]);
    }
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(System.getProperty("verifier")))
            .POST(HttpRequest.BodyPublishers.ofString(login.tokenValue()))
            .build();
    HttpResponse<String> answer =
        client.sendAsync(request, HttpResponse.BodyHandlers.ofString()).join();
    if (answer.statusCode() == 200) {
      long expiresMs = Long.parseLong(answer.body());
      login.token(new BasicOAuthBearerToken("", Set.of(), expiresMs, "retryd", null));
    } else {
      login.error("access_denied", null, null);
    }
  }

  @Override
  public void close() {}
}
