/* Judges what the nodes write to the targets, the dead-letter topic and the retry topics. */
#include "check.h"

#include "bank.h"
#include "consumer.h"
#include "history.h"
#include "protobuf.h"
#include "traffic.h"

enum { LATE_MS = 2000 };

/* A redelivery, a dead letter or a replay, in one shape. */
struct copy {
    struct item *item;
    struct slice id, value, target, trace;
    int64_t replays, attempt;
};

static int64_t number_in(struct slice text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.size; i++)
        number = number * 10 + (text.data[i] - '0');
    return number;
}

static struct copy read_redelivery(const struct record *record)
{
    struct copy copy = { item_by_key(record->key), .value = record->value,
                         .target = record->topic };
    for (size_t i = 0; i < record->header_count; i++) {
        const struct header *header = &record->headers[i];
        if (slice_is(header->name, "retryd-id"))
            copy.id = header->value;
        else if (slice_is(header->name, "retryd-attempt"))
            copy.attempt = number_in(header->value);
        else if (slice_is(header->name, "retryd-replays"))
            copy.replays = number_in(header->value);
        else if (slice_is(header->name, TRACE_HEADER) && !copy.trace.data)
            copy.trace = header->value;
        else if (!slice_starts_with(header->name, "retryd-"))
            copy.trace = slice_of("a header too many");
    }
    return copy;
}

static struct copy read_wrapper(struct slice wrapper)
{
    struct slice original = get_bytes(wrapper, WRAPPER_ORIGINAL);
    return (struct copy){ item_by_key(get_bytes(original, RECORD_KEY)),
                          get_bytes(wrapper, WRAPPER_ID),
                          get_bytes(original, RECORD_VALUE),
                          get_bytes(original, RECORD_TOPIC),
                          get_bytes(get_bytes(original, RECORD_HEADER), HEADER_VALUE),
                          (int64_t)get_number(wrapper, WRAPPER_REPLAYS),
                          (int64_t)get_number(wrapper, WRAPPER_ATTEMPT) };
}

#define BLAME(rule, copy, what)                                                                    \
    blame(rule, "%s (%" PRId64 "/%" PRId64 ") %s", (copy)->item ? (copy)->item->key : "a record",  \
          (copy)->replays, (copy)->attempt, what)

static bool is_edited(const struct copy *copy)
{
    return slice_is(copy->value, EDITED_VALUE);
}

static void check_content(const struct copy *copy)
{
    const struct item *item = copy->item;
    if (!(slice_equal(copy->value, item->value) || (is_edited(copy) && item->may_be_edited)) ||
        !slice_is(copy->trace, item->key) || !slice_is(copy->id, item->id) ||
        !(item->is_malformed || slice_is(copy->target, target_names[item->target])))
        BLAME("altered", copy, "has another value, header, id or topic");
}

static bool pay(const struct copy *copy)
{
    struct debt *debt = debt_find(copy->item, copy->replays, copy->attempt);
    if (!debt) {
        BLAME("invented", copy, "is on no retry topic");
        return false;
    }
    check_content(copy);
    if (!debt->has_value[is_edited(copy)])
        BLAME("altered", copy, "is another version than was asked for");
    if (wall_ms() < debt->due_ms && !copy->item->may_be_released)
        BLAME("early", copy, keep_text("by %" PRId64 " ms", debt->due_ms - wall_ms()));
    if (++debt->paid > debt->asked) {
        history.repeats++;
        if (world.is_gentle)
            BLAME("repeated", copy, "although every stop was clean");
    }
    return true;
}

static void check_redelivery(const struct record *record, const struct host *writer)
{
    const struct copy copy = read_redelivery(record);
    TELL("%s delivers %.*s (%" PRId64 "/%" PRId64 ")", writer->name, SLICE_ARGS(record->key),
         copy.replays, copy.attempt);
    if (!pay(&copy))
        return;
    if (copy.item->partition != ABSENT && copy.item->partition != record->partition)
        BLAME("altered", &copy, "is on another partition");
    traffic_handle(copy.item);
}

static void check_dead_letter(const struct record *record)
{
    const struct copy copy = read_wrapper(record->value);
    if (!pay(&copy))
        return;
    const struct item *item = copy.item;
    bool is_undeliverable =
        (item->is_too_large && !is_edited(&copy)) || (item->target == DOOMED && ledger.was_doomed);
    uint64_t reason = get_number(record->value, WRAPPER_REASON);
    if (item->is_malformed ? reason != REASON_MALFORMED
                           : !is_undeliverable || reason != REASON_UNDELIVERABLE)
        BLAME("needlessly dead", &copy, "could have been delivered");
    letter_add(copy.item, copy.replays, copy.value);
}

/* The dead letter that a node's replay may stem from: one that was to be replayed, and of which
 * it cannot be sure that it is resolved. */
static void check_replay(const struct copy *copy, const struct host *host)
{
    const char *rule = "invented", *problem = "is replayed without an order";
    for (guint i = 0; copy->item && i < copy->item->letters->len; i++) {
        struct letter *letter = copy->item->letters->pdata[i];
        if (letter->replays + 1 != copy->replays || !letter->may_be_replayed)
            continue;
        rule = "decision ignored";
        if (has_heard(host, letter->resolved_us) && !letter->came_again) {
            problem = "is replayed although it is resolved";
        } else if (!is_edited(copy) && !letter->resolved_us &&
                   (letter->is_edited || has_heard(host, letter->edited_us))) {
            problem = "is replayed without its edit";
        } else if (letter->replayed > 0 && world.is_gentle && !letter->came_again) {
            rule = "repeated";
            problem = "is replayed twice";
        } else {
            letter->replayed++;
            return;
        }
    }
    BLAME(rule, copy, problem);
}

static bool is_tier(const struct record *record)
{
    return g_str_equal(record->topic.data, FIRST_TIER) ||
           g_str_equal(record->topic.data, SECOND_TIER);
}

void check_sent(const struct record *record)
{
    enum target target = target_named(record->topic);
    if (bank_owns(record))
        return;
    if (is_tier(record)) {
        /* Only what is copied forward names its partition. */
        const struct copy copy = read_wrapper(record->value);
        struct debt *debt = debt_find(copy.item, copy.replays, copy.attempt);
        if (record->partition == ABSENT)
            check_replay(&copy, world.host);
        else if (!debt || !ledger.pauses[debt->item->target].may_be_set)
            BLAME("invented", &copy, "is copied forward although nothing holds it");
        else
            debt->is_copied = true;
    } else if (target < TARGETS) {
        const struct copy copy = read_redelivery(record);
        const struct debt *debt = debt_find(copy.item, copy.replays, copy.attempt);
        if (has_heard(world.host, ledger.pauses[target].since_us))
            BLAME("decision ignored", &copy, "is sent to a target that is paused");
        if (debt && has_heard(world.host, debt->cancelled_us))
            BLAME("decision ignored", &copy, "is sent although it is cancelled");
    }
}

void check_written(const struct record *record, const struct host *writer)
{
    if (bank_owns(record)) {
        TELL("%s writes %.*s to %s", writer->name, SLICE_ARGS(record->key), record->topic.data);
    } else if (target_named(record->topic) < TARGETS) {
        check_redelivery(record, writer);
    } else if (slice_is(record->topic, DEAD_LETTERS)) {
        check_dead_letter(record);
    } else if (slice_is(record->topic, STATE)) {
        TELL("%s writes %.*s: %.60s", writer->name, SLICE_ARGS(record->key),
             record->value.data ? keep_slice(record->value).data : "a tombstone");
        check_decision(record);
    } else if (is_tier(record)) {
        const struct copy copy = read_wrapper(record->value);
        if (!copy.item)
            return;
        check_content(&copy);
        struct debt *debt = debt_ask(copy.item, copy.replays, copy.attempt, 0, record);
        debt->has_value[is_edited(&copy)] = true;
        debt->asked -= debt->is_copied;
    } else {
        TELL("%s writes %.*s to %s [%" PRId64 "] at %" PRId64 ", %zu bytes", writer->name,
             SLICE_ARGS(record->key), record->topic.data, record->partition, record->offset,
             record->value.size);
    }
}

void check_lateness(void)
{
    for (guint i = 0; i < ledger.debts->len && world.is_gentle; i++) {
        const struct debt *debt = ledger.debts->pdata[i];
        const struct partition *source = debt->sources->pdata[0];
        const struct pause *pause = &ledger.pauses[debt->item->target];
        if (debt->paid > 0 || debt->item->is_malformed || debt->item->is_too_large ||
            debt->cancelled_us || wall_ms() < debt->due_ms + LATE_MS || source->open_from >= 0 ||
            pause->since_us || (debt->item->target == NARROW && world.has_rate))
            continue;
        int64_t free_us =
            MAX(consumers_owned_since_us(source), MAX(source->closed_us, pause->changed_us));
        if (world.now_us - free_us > MS(world.has_small_stores ? 3 * LATE_MS : LATE_MS))
            BLAME("held up", debt, "is overdue, and nothing is in its way");
    }
}
