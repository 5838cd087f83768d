package io.retryd.drivers;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.retryd.Delivery;
import io.retryd.NeverRetryException;
import io.retryd.UnavailableException;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.sql.SQLTransientConnectionException;

/** The handler of --ask: a test's server says how each call ends. */
final class Oracle {
  static final Class<? extends Throwable> LISTED = SQLTransientConnectionException.class;

  private Socket socket;
  private BufferedReader answers;

  Oracle(String address) {
    String[] parts = address.split(":");
    try {
      socket = new Socket(parts[0], Integer.parseInt(parts[1]));
      socket.setTcpNoDelay(true);
      answers = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
    } catch (IOException e) {
      Scenario.die(e);
    }
  }

  void handle(Delivery<byte[], byte[]> delivery) {
    String[] answer = ask(delivery).split(" ", 2);
    switch (answer[0]) {
      case "ok" -> {}
      case "fail" -> throw new IllegalStateException("boom");
      case "never" -> throw new NeverRetryException("boom");
      case "unavailable" ->
          throw new UnavailableException(
              answer.length > 1 ? answer[1] : "", new IllegalStateException("boom"));
      case "listed" ->
          throw new IllegalStateException("boom", new SQLTransientConnectionException());
      default -> Scenario.die(new IllegalArgumentException("the answer " + answer[0]));
    }
  }

  private String ask(Delivery<byte[], byte[]> delivery) {
    String value = new String(delivery.value(), UTF_8);
    String question = delivery.attempt() + " " + delivery.replays() + " " + value + "\n";
    String answer = null;
    try {
      socket.getOutputStream().write(question.getBytes(UTF_8));
      answer = answers.readLine();
      if (answer == null) {
        throw new EOFException("the test's server has gone");
      }
    } catch (IOException e) {
      Scenario.die(e);
    }
    return answer;
  }
}
