#include "node/merge.h"

static bool is_among(const char *name, const char *const *names)
{
    return names && g_strv_contains(names, name);
}

static json_t *sum_of(const json_t *a, const json_t *b)
{
    json_int_t sum = 0;
    bool is_over = __builtin_add_overflow(json_integer_value(a), json_integer_value(b), &sum);
    return json_integer(is_over ? INT64_MAX : sum);
}

static void add_member(json_t *total, const char *name, json_t *more, struct merge_rules rules)
{
    json_t *so_far = json_object_get(total, name);
    json_int_t a = json_integer_value(so_far), b = json_integer_value(more);
    if (!so_far || json_is_null(so_far)) {
        json_object_set_new(total, name, json_deep_copy(more));
    } else if (json_is_integer(so_far) && json_is_integer(more)) {
        json_object_set_new(total, name,
                            is_among(name, rules.least)  ? json_integer(MIN(a, b))
                            : is_among(name, rules.most) ? json_integer(MAX(a, b))
                                                         : sum_of(so_far, more));
    } else {
        for (size_t i = 0; json_is_integer(json_array_get(so_far, i)); i++)
            json_array_set_new(so_far, i,
                               sum_of(json_array_get(so_far, i), json_array_get(more, i)));
    }
}

void merge_add(json_t *total, json_t *part, struct merge_rules rules)
{
    const char *name = NULL, *inner_name = NULL;
    json_t *value = NULL, *inner = NULL;
    json_object_foreach (part, name, value) {
        json_t *object = json_object_get(total, name);
        if (json_is_object(object))
            json_object_foreach (value, inner_name, inner)
                add_member(object, inner_name, inner, rules);
        else
            add_member(total, name, value, rules);
    }
}

static int compare_rows(const void *first, const void *second, void *keys)
{
    int order = 0;
    for (const char *const *key = keys; *key && order == 0; key++) {
        const json_t *a = json_object_get(first, *key), *b = json_object_get(second, *key);
        json_int_t x = json_integer_value(a), y = json_integer_value(b);
        order = x != y ? (x > y) - (x < y) : g_strcmp0(json_string_value(a), json_string_value(b));
    }
    return order;
}

static gboolean append_row(void *row, void *same, void *rows)
{
    json_array_append_new(rows, row);
    return FALSE;
}

json_t *merge_rows(const json_t *answers, const char *member, const char *const *keys,
                   struct merge_rules rules)
{
    g_autoptr(GTree) tree = g_tree_new_with_data(compare_rows, (void *)keys);
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *rows = json_object_get(json_array_get(answers, i), member);
        for (size_t r = 0; r < json_array_size(rows); r++) {
            json_t *row = json_array_get(rows, r), *total = g_tree_lookup(tree, row);
            if (total) {
                json_auto_t *rest = json_copy(row);
                for (const char *const *key = keys; *key; key++)
                    json_object_del(rest, *key);
                merge_add(total, rest, rules);
            } else if (json_is_object(row)) {
                total = json_deep_copy(row);
                g_tree_insert(tree, total, total);
            }
        }
    }
    json_t *merged = json_array();
    g_tree_foreach(tree, append_row, merged);
    return merged;
}

static int compare_row_pointers(const void *first, const void *second, void *keys)
{
    return compare_rows(*(json_t *const *)first, *(json_t *const *)second, keys);
}

json_t *merge_first(json_t *rows, const char *member, size_t limit)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_ptr_array_add(sorted, json_array_get(rows, i));
    g_ptr_array_sort_with_data(sorted, compare_row_pointers, (const char *[]){ member, NULL });
    json_t *items = json_array();
    for (size_t i = 0; i < MIN(sorted->len, limit); i++)
        json_array_append(items, sorted->pdata[i]);
    json_decref(rows);
    return json_pack("{s:o, s:b}", "items", items, "has_more", sorted->len > limit);
}

json_t *merge_total(const json_t *answers, const char *member)
{
    json_t *total = json_pack("{s:i}", member, 0);
    for (size_t i = 0; i < json_array_size(answers); i++)
        merge_add(total, json_array_get(answers, i), (struct merge_rules){ 0 });
    return total;
}
