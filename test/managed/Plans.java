import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.errors.ThrottlingQuotaExceededException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** What each managed service allows, for the topics that have its name in theirs. */
public final class Plans implements AlterConfigPolicy, CreateTopicPolicy {
  private static final long MIB = 1 << 20;
  private static final long HOUR_MS = 3_600_000;
  private static final Set<String> SERVERLESS_SETTINGS =
      Set.of(
          "cleanup.policy",
          "max.message.bytes",
          "message.timestamp.type",
          "retention.bytes",
          "retention.ms");

  private static void limit(Map<String, String> settings, String name, long least, long most) {
    String value = settings.get(name);
    if (value != null && (Long.parseLong(value) < least || Long.parseLong(value) > most)) {
      throw new PolicyViolationException("this plan needs a " + name + " up to " + most);
    }
  }

  private static void check(String topic, Map<String, String> settings) {
    if (topic.contains("busy")) {
      throw new ThrottlingQuotaExceededException("too many topics were created today");
    } else if (topic.contains("confluent")) {
      limit(settings, "max.message.bytes", 0, 8 * MIB);
      limit(settings, "segment.bytes", 50 * MIB, 1024 * MIB);
    } else if (topic.contains("msk")) {
      limit(settings, "max.message.bytes", 0, 8 * MIB);
      if (!SERVERLESS_SETTINGS.containsAll(settings.keySet())) {
        throw new PolicyViolationException("this plan has no such setting");
      }
    } else if (topic.contains("hubs")) {
      limit(settings, "max.message.bytes", 0, MIB);
      limit(settings, "retention.ms", HOUR_MS, 7 * 24 * HOUR_MS);
      if (String.valueOf(settings.get("cleanup.policy")).contains(",")) {
        throw new PolicyViolationException("this plan either compacts or deletes");
      }
    } else if (topic.contains("redpanda")) {
      limit(settings, "max.compaction.lag.ms", 1, 9_223_372_036_854L);
    }
  }

  @Override
  public void validate(CreateTopicPolicy.RequestMetadata creation) {
    check(creation.topic(), creation.configs());
  }

  @Override
  public void validate(AlterConfigPolicy.RequestMetadata change) {
    check(change.resource().name(), change.configs());
  }

  @Override
  public void close() {}

  @Override
  public void configure(Map<String, ?> unused) {}
}
