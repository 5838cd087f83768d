#include "wire/adopted.h"

/* The names of one framework's headers, after its prefix. NULL where it writes none. */
struct family {
    const char *prefix;
    /* Spring's numbers are big-endian, not decimal. And it moves a record along a chain of topics,
     * so where its headers repeat the first tells the origin. The others' last does. */
    bool is_spring;
    const char *topic, *partition, *offset, *timestamp, *connector;
    const char *cause_type, *type, *message, *key_message;
};

#define SPRING_HEADERS                                                                             \
    true, "original-topic", "original-partition", "original-offset", "original-timestamp", NULL,   \
        "exception-cause-fqcn", "exception-fqcn", "exception-message", "key-exception-message"

static const struct family families[] = {
    { "kafka_", SPRING_HEADERS },     /* @RetryableTopic */
    { "kafka_dlt-", SPRING_HEADERS }, /* DeadLetterPublishingRecoverer */
    { "__connect.errors.", false, "topic", "partition", "offset", NULL, "connector.name", NULL,
      "exception.class.name", "exception.message" },
    { "__streams.errors.", false, "topic", "partition", "offset", NULL, NULL, NULL, "exception",
      "message" },
};

static bool is_framework_header(const struct header *header)
{
    static const char *const prefixes[] = {
        "kafka_dlt-",   "kafka_original-",   "kafka_exception-",  "kafka_key-exception-",
        "retry_topic-", "__connect.errors.", "__streams.errors.",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (slice_starts_with(header->name, prefixes[i]))
            return true;
    }
    return false;
}

static struct slice find(const struct header *(*lookup)(const struct record *, const char *),
                         const struct record *record, const struct family *family, const char *name)
{
    if (!name)
        return NO_SLICE;
    g_autofree char *full_name = g_strconcat(family->prefix, name, NULL);
    const struct header *header = lookup(record, full_name);
    return header ? header->value : NO_SLICE;
}

static struct slice of_origin(const struct record *record, const struct family *family,
                              const char *name)
{
    return find(family->is_spring ? record_first_header : record_last_header, record, family, name);
}

static struct slice of_error(const struct record *record, const struct family *family,
                             const char *name)
{
    return find(record_last_header, record, family, name);
}

static int64_t number(const struct record *record, const struct family *family, const char *name,
                      int64_t max)
{
    struct slice bytes = of_origin(record, family, name);
    if (!family->is_spring) {
        g_autofree char *text = slice_to_text(bytes);
        int64_t value = 0;
        return units_parse_integer(text, 0, max, &value, &(struct error){ "" }) == 0 ? value
                                                                                     : ABSENT;
    }

    if (bytes.size != sizeof(int32_t) && bytes.size != sizeof(int64_t))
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
        g_autofree char *name = g_strconcat(family->prefix, family->topic, NULL);
        const struct header *header = record_last_header(record, name);
        bool is_same_chain = writer && writer->is_spring && family->is_spring;
        if (!header || of_origin(record, family, family->topic).size == 0 ||
            (latest && header < latest))
            continue;
        latest = header;
        writer = is_same_chain ? writer : family;
    }
    return writer;
}

int adopted_read(const struct record *record, struct forward *forward, GString *scratch,
                 struct error *err)
{
    const struct family *family = find_writer(record);
    if (!family)
        return FAIL(err, "no header of Spring Kafka, Kafka Connect or Kafka Streams names the "
                         "topic that it came from");

    forward->origin = RECORD_INIT;
    forward->origin.topic = of_origin(record, family, family->topic);
    forward->origin.partition = number(record, family, family->partition, INT32_MAX);
    forward->origin.offset = number(record, family, family->offset, INT64_MAX);
    forward->origin.timestamp_ms = number(record, family, family->timestamp, INT64_MAX);
    forward->is_framework_header = is_framework_header;

    /* Spring's own exception is nearly always the same wrapper; its cause tells records apart. */
    forward->error_type = of_error(record, family, family->cause_type);
    if (forward->error_type.size == 0)
        forward->error_type = of_error(record, family, family->type);
    forward->error_message = of_error(record, family, family->message);
    if (forward->error_message.size == 0)
        forward->error_message = of_error(record, family, family->key_message);

    const struct header *group =
        family->is_spring ? record_first_header(record, "kafka_dlt-original-consumer-group") : NULL;
    struct slice connector = of_origin(record, family, family->connector);
    g_string_printf(scratch, "connect-%.*s", SLICE_ARGS(connector));
    forward->group = group ? group->value : connector.size ? slice_of_string(scratch) : NO_SLICE;
    return 0;
}
