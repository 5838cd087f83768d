#include "schema/cache.h"

#include <inttypes.h>

#include "io/loop.h"
#include "io/registry.h"

enum {
    ENTRIES_MAX = 2000,
    CACHE_BYTES_MAX = 16 << 20, /* Of the schemas' text. */
    SCHEMA_BYTES_MAX = 4 << 20, /* With all that it refers to. */
    DOCUMENTS_MAX = 200,
    FETCHES_MAX = 8,
    KEEP_NONE_MS = 60000,
    KEEP_REFUSAL_MS = 2000,
    KEEP_SILENCE_MS = 1000,   /* Before a registry that is away is asked again. */
    TRUST_SILENCE_MS = 10000, /* For this long after, nobody waits for that answer. */
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
};

/* It fetches its own document, then each that one refers to, then its id and its subjects. */
struct entry {
    struct schemas *schemas;
    GList link;
    struct frame frame; /* Only the name and the id. */
    enum schema_state state;
    int64_t since_ms;
    char *problem;
    struct schema schema;
    json_t *uses;
    size_t bytes;

    json_t *answers;   /* One for each of `wanted` so far. */
    GPtrArray *wanted; /* The paths of its documents. */
    json_t *names;     /* The names by which they are referred to, as a set in the same order. */
};

struct schemas {
    const struct config *config;
    struct registry *registry;
    GHashTable *entries;
    GQueue by_use; /* The latest first. */
    size_t bytes;
    int fetches;
    struct error silence;
    int64_t silence_ms; /* When it last failed to answer; 0 if it has answered since. */
};

static void clear_fetch(struct entry *entry)
{
    g_clear_pointer(&entry->answers, json_decref);
    g_clear_pointer(&entry->names, json_decref);
    g_clear_pointer(&entry->wanted, g_ptr_array_unref);
}

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;
    g_queue_unlink(&entry->schemas->by_use, &entry->link);
    entry->schemas->bytes -= entry->bytes;
    clear_fetch(entry);
    schema_clear(&entry->schema);
    json_decref(entry->uses);
    g_free(entry->problem);
    g_free(entry);
}

static void trim(struct schemas *schemas)
{
    for (GList *link = schemas->by_use.tail;
         link && (schemas->by_use.length > ENTRIES_MAX || schemas->bytes > CACHE_BYTES_MAX);) {
        const struct entry *entry = link->data;
        link = link->prev;
        if (entry->state != SCHEMA_COMING)
            g_hash_table_remove(schemas->entries, entry->frame.name);
    }
}

struct schemas *schemas_new(const struct config *config)
{
    if (!config->registry.url)
        return NULL;
    struct schemas *schemas = g_new0(struct schemas, 1);
    schemas->config = config;
    schemas->registry = registry_open(&config->registry);
    schemas->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
    return schemas;
}

void schemas_free(struct schemas *schemas)
{
    if (!schemas)
        return;
    registry_close(schemas->registry);
    g_hash_table_unref(schemas->entries);
    g_free(schemas);
}

/* The schema's id or GUID, for a message. */
static const char *label_of(const struct entry *entry)
{
    return strchr(entry->frame.name, '/') + 1;
}

static void finish(struct entry *entry, enum schema_state state, const char *problem)
{
    trim(entry->schemas);
    entry->state = state;
    entry->since_ms = clock_steady_ms();
    entry->problem = problem ? g_strdup_printf("schema %s: %s", label_of(entry), problem) : NULL;
    entry->schemas->fetches--;
    clear_fetch(entry);
}

static json_t *parse(const struct transfer_answer *answer)
{
    return answer->status == HTTP_OK
               ? json_loadb(slice_data(answer->body), answer->body.size, 0, NULL)
               : NULL;
}

static void count_bytes(struct entry *entry, size_t bytes)
{
    entry->bytes += bytes;
    entry->schemas->bytes += bytes;
}

/* The schema serves without its subjects, which some logins may not see. */
static void on_uses(void *context, const struct transfer_answer *answer)
{
    struct entry *entry = context;
    entry->uses = parse(answer);
    count_bytes(entry, answer->body.size);
    finish(entry, SCHEMA_READY, NULL);
}

static void ask_uses(struct entry *entry, int64_t id)
{
    g_autofree char *path = g_strdup_printf("/schemas/ids/%" PRId64 "/versions", id);
    if (id > 0)
        registry_get(entry->schemas->registry, path, on_uses, entry);
    else
        finish(entry, SCHEMA_READY, NULL);
}

static void on_ids(void *context, const struct transfer_answer *answer)
{
    json_auto_t *ids = parse(answer);
    ask_uses(context, json_integer_value(json_object_get(json_array_get(ids, 0), "id")));
}

static void compile(struct entry *entry)
{
    g_autoptr(GArray) documents = g_array_new(FALSE, FALSE, sizeof(struct document));
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (entry->names, name, unused) {
        const json_t *answer = json_array_get(entry->answers, documents->len);
        g_array_append_vals(
            documents, &(struct document){ name, json_slice(json_object_get(answer, "schema")) },
            1);
    }
    struct error err;
    const json_t *type = json_object_get(json_array_get(entry->answers, 0), "schemaType");
    g_autofree char *path = g_strconcat("/schemas/", entry->frame.name, "/ids", NULL);
    if (schema_compile(&entry->schema, json_string_value(type), (struct document *)documents->data,
                       documents->len, &err) != 0)
        finish(entry, SCHEMA_NONE, err.text);
    else if (entry->frame.id > 0)
        ask_uses(entry, entry->frame.id);
    else
        registry_get(entry->schemas->registry, path, on_ids, entry);
}

/* A name is followed once, so references that form a circle end. */
static void want_references(struct entry *entry, const json_t *references)
{
    for (size_t i = 0; i < json_array_size(references) && entry->wanted->len <= DOCUMENTS_MAX;
         i++) {
        const char *name = NULL, *subject = NULL;
        json_int_t version = 0;
        if (json_unpack(json_array_get(references, i), "{s:s, s:s, s:I}", "name", &name, "subject",
                        &subject, "version", &version) != 0 ||
            json_object_get(entry->names, name))
            continue;
        g_autofree char *escaped = g_uri_escape_string(subject, NULL, FALSE);
        json_object_set_new(entry->names, name, json_true());
        g_ptr_array_add(entry->wanted,
                        g_strdup_printf("/subjects/%s/versions/%" PRId64 "?deleted=true", escaped,
                                        (int64_t)version));
    }
}

static void fail(struct entry *entry, const struct transfer_answer *answer, const json_t *refusal)
{
    struct schemas *schemas = entry->schemas;
    struct error err;
    if (answer->is_too_large) {
        finish(entry, SCHEMA_NONE, answer->problem);
    } else if (answer->problem) {
        error_format(&schemas->silence, "the schema registry does not answer: %s", answer->problem);
        schemas->silence_ms = clock_steady_ms();
        finish(entry, SCHEMA_AWAY, schemas->silence.text);
    } else if (answer->status == HTTP_NOT_FOUND &&
               json_integer_value(json_object_get(refusal, "error_code")) > HTTP_NOT_FOUND) {
        /* Only the registry's own codes say that: a wrong url is not found either. */
        finish(entry, SCHEMA_NONE,
               json_array_size(entry->answers) == 0 ? "the registry does not have it"
                                                    : "the registry lacks one that it refers to");
    } else {
        bool is_login = answer->status == 401 || answer->status == 403;
        error_format(&err, "the registry answers HTTP %ld without it; check %s", answer->status,
                     is_login ? "the login in [schema_registry]" : "[schema_registry] url");
        finish(entry, SCHEMA_AWAY, err.text);
    }
}

static void on_document(void *context, const struct transfer_answer *answer)
{
    struct entry *entry = context;
    json_auto_t *json = json_loadb(slice_data(answer->body), answer->body.size, 0, NULL);
    const json_t *text = json_object_get(json, "schema");
    if (!answer->problem)
        entry->schemas->silence_ms = 0;
    if (answer->status != HTTP_OK || !json_is_string(text)) {
        fail(entry, answer, json);
        return;
    }
    json_array_append(entry->answers, json);
    count_bytes(entry, answer->body.size);
    want_references(entry, json_object_get(json, "references"));

    size_t next = json_array_size(entry->answers);
    if (entry->bytes > SCHEMA_BYTES_MAX || entry->wanted->len > DOCUMENTS_MAX)
        finish(entry, SCHEMA_NONE, "with its references it has more than 200 parts or 4 MiB");
    else if (next < entry->wanted->len)
        registry_get(entry->schemas->registry, entry->wanted->pdata[next], on_document, entry);
    else
        compile(entry);
}

static struct entry *fetch(struct schemas *schemas, const struct frame *frame)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){ schemas,
                             { entry },
                             { .id = frame->id },
                             SCHEMA_COMING,
                             clock_steady_ms(),
                             .answers = json_array(),
                             .wanted = g_ptr_array_new_with_free_func(g_free),
                             .names = json_pack("{s:b}", "", true) };
    g_strlcpy(entry->frame.name, frame->name, sizeof entry->frame.name);
    g_hash_table_insert(schemas->entries, entry->frame.name, entry);
    g_queue_push_head_link(&schemas->by_use, &entry->link);
    schemas->fetches++;
    g_ptr_array_add(entry->wanted, g_strconcat("/schemas/", frame->name, NULL));
    registry_get(schemas->registry, entry->wanted->pdata[0], on_document, entry);
    return entry;
}

static bool has_expired(const struct entry *entry, int64_t now_ms)
{
    return (entry->state == SCHEMA_NONE && now_ms > entry->since_ms + KEEP_NONE_MS) ||
           (entry->state == SCHEMA_AWAY && now_ms > entry->since_ms + KEEP_REFUSAL_MS);
}

struct schema_lookup schemas_find(struct schemas *schemas, const struct frame *frame)
{
    if (!schemas)
        return (struct schema_lookup){ SCHEMA_NONE, "[schema_registry] url is not set" };
    int64_t now_ms = clock_steady_ms();
    int64_t silent_ms = schemas->silence_ms ? now_ms - schemas->silence_ms : NEVER;
    struct entry *entry = g_hash_table_lookup(schemas->entries, frame->name);
    if (entry && has_expired(entry, now_ms)) {
        g_hash_table_remove(schemas->entries, frame->name);
        entry = NULL;
    }
    if (!entry && schemas->fetches < FETCHES_MAX && silent_ms > KEEP_SILENCE_MS)
        entry = fetch(schemas, frame);

    if (entry) {
        g_queue_unlink(&schemas->by_use, &entry->link);
        g_queue_push_head_link(&schemas->by_use, &entry->link);
    }
    if (entry && entry->state != SCHEMA_COMING)
        return (struct schema_lookup){ entry->state, entry->problem, &entry->schema, entry->uses };
    if (silent_ms < TRUST_SILENCE_MS)
        return (struct schema_lookup){ SCHEMA_AWAY, schemas->silence.text };
    if (entry && now_ms > entry->since_ms + 2 * schemas->config->registry.timeout_ms)
        return (struct schema_lookup){ SCHEMA_AWAY, "the schema registry is slow; try again" };
    return (struct schema_lookup){ SCHEMA_COMING, "the schema registry is being asked" };
}
