#include "cli/table.h"

#include <inttypes.h>

#include "cli/reply.h"
#include "cli/screen.h"

enum { GAP = 2, BYTES_WIDTH_MAX = 24, LAST_WIDTH_MIN = 20 };

static char *format_cell(const json_t *value, enum cell cell)
{
    if (!value || json_is_null(value) || (json_is_string(value) && !json_string_length(value)))
        return g_strdup("-");
    if (cell == CELL_COUNT)
        return g_strdup(screen_count(json_integer_value(value)).text);
    if (cell == CELL_MOMENT)
        return g_strdup(screen_moment(json_integer_value(value)).text);
    if (cell == CELL_BYTES) {
        g_autoptr(GString) bytes = reply_bytes(value);
        char *text = bytes && bytes->len ? screen_escape(slice_of_string(bytes)) : g_strdup("\"\"");
        screen_cut(text, BYTES_WIDTH_MAX);
        return text;
    }
    if (json_is_integer(value))
        return g_strdup_printf("%" PRId64, (int64_t)json_integer_value(value));
    return screen_escape(json_slice(value));
}

static void print_row(const struct table *table, char **cells, size_t screen_width_max)
{
    size_t used = 0;
    for (size_t i = 0; table->columns[i].title; i++) {
        bool is_last = !table->columns[i + 1].title;
        if (is_last && screen_width_max > 0)
            screen_cut(cells[i], MAX(screen_width_max, used + LAST_WIDTH_MIN) - used);
        int padding = (int)(table->widths[i] - screen_width(cells[i]));
        if (table->columns[i].cell == CELL_COUNT)
            printf("%*s%s%*s", padding, "", cells[i], is_last ? 0 : GAP, "");
        else
            printf("%s%*s", cells[i], is_last ? 0 : padding + GAP, "");
        used += table->widths[i] + GAP;
    }
    putchar('\n');
}

void table_print(struct table *table, const json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    size_t count = 0;
    for (; table->columns[count].title; count++) {
        if (!table->has_heading)
            g_ptr_array_add(cells, g_strdup(table->columns[count].title));
    }
    table->has_heading = true;
    if (count == 0)
        return;

    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (const struct column *column = table->columns; column->title; column++) {
            const json_t *value = json_object_get(json_array_get(rows, row), column->member);
            g_ptr_array_add(cells, format_cell(value, column->cell));
        }
    }
    for (guint i = 0; i < cells->len; i++)
        table->widths[i % count] = MAX(table->widths[i % count], screen_width(cells->pdata[i]));

    size_t screen_width_max = screen_columns(stdout);
    for (size_t i = 0; i < cells->len; i += count)
        print_row(table, (char **)cells->pdata + i, screen_width_max);
}

char *table_partitions(const json_t *partitions)
{
    GString *text = g_string_new(NULL);
    const char *last_topic = NULL;
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        const json_t *item = json_array_get(partitions, i);
        const char *topic = reply_text(item, "topic");
        if (g_strcmp0(topic, last_topic) == 0)
            g_string_append_c(text, ',');
        else
            g_string_append_printf(text, "%s%s [", last_topic ? "], " : "", topic);
        g_string_append_printf(text, "%" PRId64, reply_integer(item, "partition"));
        last_topic = topic;
    }
    g_string_append(text, last_topic ? "]" : "none");
    return g_string_free(text, FALSE);
}
