#include "rules/account.h"

enum { FORMAT_VERSION = 1 };

void account_init(struct account *account, const char *topic, int32_t partition, int64_t lineage)
{
    *account = (struct account){
        .partition = partition,
        .lineage = lineage,
        .witness = NO_WITNESS,
        .adopted_at_ms = NEVER,
        .adopted_end = OFFSET_LIMIT,
    };
    g_strlcpy(account->topic, topic, sizeof account->topic);
}

void account_clear(struct account *account)
{
    offset_set_clear(&account->done);
    offset_set_clear(&account->early);
}

bool account_merge(struct account *account, const struct account *other)
{
    if (other->witness.offset > account->witness.offset)
        account->witness = other->witness;
    account->end = MAX(account->end, other->end);
    account->latest_ms = MAX(account->latest_ms, other->latest_ms);
    account->kept_from = MAX(account->kept_from, other->kept_from);
    account->adopted_at_ms = MIN(account->adopted_at_ms, other->adopted_at_ms);
    account->adopted_end = MIN(account->adopted_end, other->adopted_end);
    bool has_grown = offset_set_merge(&account->done, &other->done);
    return offset_set_merge(&account->early, &other->early) || has_grown;
}

int64_t account_lowest_waiting(const struct account *account)
{
    return offset_set_next_gap(&account->done, account->kept_from);
}

static void put_set(json_t *json, const char *name, const struct offset_set *set)
{
    if (offset_set_is_empty(set))
        return;
    g_autoptr(GString) bytes = g_string_new(NULL);
    offset_set_encode(set, bytes);
    json_object_set_new(json, name, json_base64(slice_of_string(bytes)));
}

static bool take_set(const json_t *json, const char *name, struct offset_set *set)
{
    const json_t *text = json_object_get(json, name);
    g_autoptr(GString) bytes = json_is_string(text) ? slice_from_base64(json_slice(text)) : NULL;
    return !text || (bytes && offset_set_decode(set, slice_of_string(bytes)));
}

char *progress_entry_format(const struct progress_entry *entry)
{
    const struct account *account = &entry->account;
    json_auto_t *json = json_pack(
        "{s:i, s:s, s:i, s:I, s:I, s:b, s:[II], s:I, s:I, s:I, s:I}", "v", FORMAT_VERSION, "topic",
        account->topic, "partition", account->partition, "lineage", JSON_IN(account->lineage),
        "writer", JSON_IN(entry->writer), "owner", entry->is_owner, "witness",
        JSON_IN(account->witness.offset), JSON_IN(account->witness.fingerprint), "end",
        JSON_IN(account->end), "latest_ms", JSON_IN(account->latest_ms), "kept_from",
        JSON_IN(account->kept_from), "since", JSON_IN(account->adopted_at_ms));
    if (account->adopted_end < OFFSET_LIMIT)
        json_object_set_new(json, "since_offset", json_integer(account->adopted_end));
    put_set(json, "done", &account->done);
    put_set(json, "early", &account->early);
    put_set(json, "holds", &entry->holds);
    return json_dumps(json, JSON_COMPACT);
}

static bool is_offset(int64_t number)
{
    return number >= 0 && number < OFFSET_LIMIT;
}

bool progress_entry_parse(struct progress_entry *entry, struct slice text)
{
    *entry = (struct progress_entry){ .account.adopted_end = OFFSET_LIMIT };
    struct account *account = &entry->account;
    json_auto_t *json = json_loadb(slice_data(text), text.size, 0, NULL);
    const char *topic = NULL;
    int version = 0, is_owner = 0;
    if (json_unpack(json, "{s:i, s:s, s:i, s:I, s:I, s:b, s:[II!], s:I, s:I, s:I, s:I, s?I}", "v",
                    &version, "topic", &topic, "partition", &account->partition, "lineage",
                    JSON_OUT(account->lineage), "writer", JSON_OUT(entry->writer), "owner",
                    &is_owner, "witness", JSON_OUT(account->witness.offset),
                    JSON_OUT(account->witness.fingerprint), "end", JSON_OUT(account->end),
                    "latest_ms", JSON_OUT(account->latest_ms), "kept_from",
                    JSON_OUT(account->kept_from), "since", JSON_OUT(account->adopted_at_ms),
                    "since_offset", JSON_OUT(account->adopted_end)) != 0 ||
        version != FORMAT_VERSION || !is_topic_name(slice_of(topic)) || account->partition < 0 ||
        !is_offset(account->lineage) || !is_offset(account->end) || !is_offset(account->kept_from))
        return false;
    g_strlcpy(account->topic, topic, sizeof account->topic);
    entry->is_owner = is_owner;
    return take_set(json, "done", &account->done) && take_set(json, "early", &account->early) &&
           take_set(json, "holds", &entry->holds);
}

void progress_entry_clear(struct progress_entry *entry)
{
    account_clear(&entry->account);
    offset_set_clear(&entry->holds);
}
