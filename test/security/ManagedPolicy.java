import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The limits of a managed service, for topics with "managed" in their name. */
public final class ManagedPolicy implements AlterConfigPolicy, CreateTopicPolicy {
  private static final long RETENTION_MAX_MS = 30L * 24 * 3600 * 1000;

  private static void check(String topic, Map<String, String> settings) {
    if (!topic.contains("managed")) {
      return;
    }
    String retention = settings.get("retention.ms");
    long retentionMs = retention == null ? 0 : Long.parseLong(retention);
    if (retentionMs < 0 || retentionMs > RETENTION_MAX_MS) {
      throw new PolicyViolationException("this plan keeps records for 30 days at most");
    }
    if (topic.matches(".*expiring-(dlq|state)") && retentionMs > 6000) {
      throw new PolicyViolationException("this plan keeps records for 6 seconds at most");
    }
    if (topic.contains("expiring") && "compact".equals(settings.get("cleanup.policy"))) {
      throw new PolicyViolationException("this plan lets every record expire");
    }
    if (settings.get("segment.bytes") != null) {
      throw new PolicyViolationException("this plan has segments of its own size");
    }
  }

  @Override
  public void validate(AlterConfigPolicy.RequestMetadata request) {
    check(request.resource().name(), request.configs());
  }

  @Override
  public void validate(CreateTopicPolicy.RequestMetadata request) {
    check(request.topic(), request.configs());
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
