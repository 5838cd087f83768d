#include "rules/coverage.h"

enum { PARTITIONS_MAX = 1 << 20, TEXT_MAX = 500 };

struct tally {
    int owners, vouchers;
};

void share_add(json_t *share, const char *list, const char *topic, int32_t partition)
{
    if (!json_object_get(share, list))
        json_object_set_new(share, list, json_object());
    json_t *topics = json_object_get(share, list);
    if (!json_object_get(topics, topic))
        json_object_set_new(topics, topic, json_array());
    json_array_append_new(json_object_get(topics, topic), json_integer(partition));
}

static struct tally *tally_at(GHashTable *topics, const char *topic, json_int_t partition)
{
    if (partition < 0 || partition >= PARTITIONS_MAX)
        return NULL;
    GArray *tallies = g_hash_table_lookup(topics, topic);
    if (!tallies) {
        tallies = g_array_new(FALSE, TRUE, sizeof(struct tally));
        g_hash_table_insert(topics, (char *)topic, tallies);
    }
    g_array_set_size(tallies, MAX(tallies->len, (guint)partition + 1));
    return &g_array_index(tallies, struct tally, partition);
}

static void count_list(GHashTable *topics, json_t *list, struct tally each)
{
    const char *topic = NULL;
    json_t *numbers = NULL;
    json_object_foreach (list, topic, numbers) {
        for (size_t i = 0; i < json_array_size(numbers); i++) {
            struct tally *tally =
                tally_at(topics, topic, json_integer_value(json_array_get(numbers, i)));
            if (tally)
                *tally =
                    (struct tally){ tally->owners + each.owners, tally->vouchers + each.vouchers };
        }
    }
}

struct coverage coverage_of(const json_t *shares)
{
    g_autoptr(GHashTable) topics =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < json_array_size(shares); i++) {
        const json_t *share = json_array_get(shares, i);
        const char *topic = NULL;
        json_t *size = NULL;
        json_object_foreach (json_object_get(share, "sizes"), topic, size)
            tally_at(topics, topic, MAX(json_integer_value(size), 0) - 1);
        count_list(topics, json_object_get(share, "owns"), (struct tally){ 1, 1 });
        count_list(topics, json_object_get(share, "behind"), (struct tally){ 0, -1 });
    }

    struct coverage coverage = { json_array_size(shares) == 0, false, json_array(), json_array() };
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(topics), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        const GArray *tallies = g_hash_table_lookup(topics, name->data);
        for (guint i = 0; i < tallies->len; i++) {
            struct tally tally = g_array_index(tallies, struct tally, i);
            coverage.has_gap |= tally.owners == 0;
            coverage.has_overlap |= tally.owners > 1;
            json_array_append_new(
                tally.vouchers > 0 ? coverage.covered : coverage.missing,
                json_pack("{s:s, s:i}", "topic", (const char *)name->data, "partition", (int)i));
        }
    }
    return coverage;
}

void coverage_clear(struct coverage *coverage)
{
    json_decref(coverage->covered);
    json_decref(coverage->missing);
}

char *coverage_format(const json_t *partitions)
{
    GString *text = g_string_new(NULL);
    const char *last = NULL;
    size_t i = 0;
    for (; i < json_array_size(partitions) && text->len < TEXT_MAX; i++) {
        const json_t *each = json_array_get(partitions, i);
        const char *topic = slice_data(json_slice(json_object_get(each, "topic")));
        if (last && g_str_equal(last, topic))
            g_string_append(text, ", ");
        else
            g_string_append_printf(text, "%s%s [", last ? "], " : "", topic);
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT,
                               json_integer_value(json_object_get(each, "partition")));
        last = topic;
    }
    g_string_append(text, last ? "]" : "");
    if (i < json_array_size(partitions))
        g_string_append_printf(text, " and %zu more", json_array_size(partitions) - i);
    return g_string_free(text, FALSE);
}
