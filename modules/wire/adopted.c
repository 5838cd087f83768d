#include "wire/adopted.h"

#include "wire/cause.h"

/* The names of one framework's headers, after its prefix. NULL where it writes none. */
struct family {
    const char *prefix;
    const char *topic, *partition, *offset, *timestamp, *group, *connector;
    const char *type, *message, *other_type, *other_message;
    const char *cause_type, *cause_message, *trace;
    const char *const *dropped; /* See struct forward. */
    /* It moves a record along a chain of topics, so its first headers tell the origin. */
    bool is_spring;
    bool is_big_endian;
    bool writes_first;   /* Its headers come before those that the record had. */
    bool needs_group;    /* Its names are so plain that the topic's alone proves nothing. */
    bool copies_no_more; /* Than the key and the value, and those only if it is told to. */
};

/* Names that no application has a use for. They go whichever framework wrote last. */
#define DROPPED(...)                                                                               \
    .dropped = (const char *const[])                                                               \
    {                                                                                              \
        "kafka_dlt-*", "kafka_original-*", "kafka_exception-*", "kafka_key-exception-*",           \
            "retry_topic-*", "__connect.errors.*", "__streams.errors.*", "__dlq.errors.*",         \
            __VA_ARGS__                                                                            \
    }

#define SPRING_HEADERS                                                                             \
    "original-topic", "original-partition", "original-offset", "original-timestamp",               \
        .type = "exception-fqcn", .message = "exception-message",                                  \
        .other_message = "key-exception-message", .cause_type = "exception-cause-fqcn",            \
        .trace = "exception-stacktrace", .is_big_endian = true

static const struct family families[] = {
    /* Spring Kafka: @RetryableTopic, and DeadLetterPublishingRecoverer */
    { "kafka_", SPRING_HEADERS, .group = "dlt-original-consumer-group", .is_spring = true,
      DROPPED(NULL) },
    { "kafka_dlt-", SPRING_HEADERS, .group = "original-consumer-group", .is_spring = true,
      DROPPED(NULL) },
    /* Spring Cloud Stream */
    { "x-", SPRING_HEADERS,
      DROPPED("x-original-topic", "x-original-partition", "x-original-offset",
              "x-original-timestamp*", "x-exception-*", NULL) },
    /* Kafka Connect */
    { "__connect.errors.", "topic", "partition", "offset", .connector = "connector.name",
      .type = "exception.class.name", .message = "exception.message",
      .trace = "exception.stacktrace", DROPPED(NULL) },
    /* Kafka Streams, and Neo4j Streams with its prefix */
    { "__streams.errors.", "topic", "partition", "offset", .type = "exception",
      .message = "message", .other_type = "exception.class.name",
      .other_message = "exception.message", .trace = "stacktrace", DROPPED(NULL) },
    /* Kafka's share groups */
    { "__dlq.errors.", "topic", "partition", "offset", .group = "group", .message = "message",
      .copies_no_more = true, DROPPED(NULL) },
    /* SmallRye and Quarkus */
    { "dead-letter-", "topic", "partition", "offset", .type = "exception-class-name",
      .message = "reason", .cause_type = "cause-class-name", .cause_message = "cause",
      .writes_first = true, DROPPED("dead-letter-*", NULL) },
    /* Karafka */
    { "source_", "topic", "partition", "offset", .group = "consumer_group", .needs_group = true,
      DROPPED("source_topic", "source_partition", "source_offset", "source_consumer_group",
              "source_attempts", "source_trace_id", NULL) },
    /* Watermill */
    { "", "topic_poisoned", .message = "reason_poisoned",
      DROPPED("topic_poisoned", "reason_poisoned", "handler_poisoned", "subscriber_poisoned",
              NULL) },
};

static const struct header *find(const struct record *record, const struct family *family,
                                 const char *name, bool wants_first)
{
    if (!name)
        return NULL;
    g_autofree char *full_name = g_strconcat(family->prefix, name, NULL);
    return wants_first ? record_first_header(record, full_name)
                       : record_last_header(record, full_name);
}

static struct slice of_origin(const struct record *record, const struct family *family,
                              const char *name)
{
    const struct header *header =
        find(record, family, name, family->is_spring || family->writes_first);
    return header ? header->value : NO_SLICE;
}

static struct slice of_error(const struct record *record, const struct family *family,
                             const char *name, const char *other_name)
{
    const struct header *header = find(record, family, name, family->writes_first);
    if (!header || header->value.size == 0)
        header = find(record, family, other_name, family->writes_first);
    return header ? header->value : NO_SLICE;
}

static int64_t number(const struct record *record, const struct family *family, const char *name,
                      int64_t max)
{
    struct slice bytes = of_origin(record, family, name);
    g_autofree char *text = slice_to_text(slice_cut(bytes, 40));
    int64_t decimal = 0;
    if (units_parse_integer(text, 0, max, &decimal, &(struct error){ "" }) == 0)
        return decimal;

    if (!family->is_big_endian || (bytes.size != sizeof(int32_t) && bytes.size != sizeof(int64_t)))
        return ABSENT;
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (uint8_t)bytes.data[i];
    return value <= (uint64_t)max ? (int64_t)value : ABSENT;
}

/* A record can still carry the headers of an earlier failure elsewhere. Those of the framework that
 * wrote it to this topic come last. */
static const struct family *find_writer(const struct record *record)
{
    const struct family *writer = NULL;
    const struct header *latest = NULL;
    for (const struct family *family = families; family < families + G_N_ELEMENTS(families);
         family++) {
        if (of_origin(record, family, family->topic).size == 0 ||
            (family->needs_group && !find(record, family, family->group, false)))
            continue;
        const struct header *header = find(record, family, family->topic, false);
        bool is_same_chain = writer && writer->is_spring && family->is_spring;
        if (latest && header < latest)
            continue;
        latest = header;
        writer = is_same_chain ? writer : family;
    }
    return writer;
}

/* A framework's own exception is nearly always the same wrapper; the root cause tells records
 * apart. The wrapper's message follows it on a line of its own. */
static void read_error(const struct record *record, const struct family *family,
                       struct forward *forward, GStringChunk *texts)
{
    struct slice outer = of_error(record, family, family->message, family->other_message);
    struct failure root = { .type = of_error(record, family, family->cause_type, NULL),
                            .message = of_error(record, family, family->cause_message, NULL) };
    cause_find_root(of_error(record, family, family->trace, NULL), &root);
    forward->error_type =
        root.type.size > 0 ? root.type : of_error(record, family, family->type, family->other_type);
    forward->error_message = root.message.size > 0 ? root.message : outer;
    if (outer.size == 0 || slice_equal(outer, forward->error_message))
        return;

    g_autofree char *both =
        g_strdup_printf("%.*s\n%.*s", SLICE_ARGS(slice_cut(root.message, FAILURE_MESSAGE_MAX)),
                        SLICE_ARGS(slice_cut(outer, FAILURE_MESSAGE_MAX)));
    forward->error_message = slice_of(g_string_chunk_insert(texts, both));
}

int adopted_read(const struct record *record, const struct adopt_config *adoption,
                 struct forward *forward, GStringChunk *texts, struct error *err)
{
    const struct family own = { "",
                                adoption->topic_header,
                                adoption->partition_header,
                                adoption->offset_header,
                                .group = adoption->group_header,
                                .message = adoption->error_header,
                                .is_big_endian = true };
    const struct family *family = own.topic ? &own : find_writer(record);
    if (!family || of_origin(record, family, family->topic).size == 0)
        return FAIL(err,
                    "no header names the topic that it came from; [adopt:%s] topic_header can say "
                    "which does",
                    adoption->name);
    if (family->copies_no_more && !record->key.data && !record->value.data)
        return FAIL(err, "the share group has not copied the record; set its "
                         "errors.deadletterqueue.copy.record.enable");

    forward->origin = RECORD_INIT;
    forward->origin.topic = slice_unquote(of_origin(record, family, family->topic));
    forward->origin.partition = number(record, family, family->partition, INT32_MAX);
    forward->origin.offset = number(record, family, family->offset, INT64_MAX);
    forward->origin.timestamp_ms = number(record, family, family->timestamp, INT64_MAX);
    forward->dropped_headers = own.topic ? adoption->named_headers : family->dropped;
    forward->keeps_timestamp = !family->is_spring;
    forward->loses_state = family->copies_no_more;
    read_error(record, family, forward, texts);

    forward->group = of_origin(record, family, family->group);
    struct slice connector = of_origin(record, family, family->connector);
    if (connector.size > 0) {
        g_autofree char *group = g_strdup_printf("connect-%.*s", SLICE_ARGS(connector));
        forward->group = slice_of(g_string_chunk_insert(texts, group));
    }
    return 0;
}
