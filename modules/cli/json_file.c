#include "cli/json_file.h"

#include <errno.h>
#include <inttypes.h>

#include "base/units.h"

#define PIECE_MAX_BYTES GIB

/* The lines from one that starts with a brace up to the next. So a mistake spoils one value. */
struct piece {
    GString *text;
    int64_t line;
    int (*visit)(void *context, const struct json_found *found);
    void *context;
};

static void pass_over(struct piece *piece, struct slice *rest, size_t size)
{
    for (size_t i = 0; i < size; i++)
        piece->line += rest->data[i] == '\n';
    *rest = (struct slice){ rest->data + size, rest->size - size };
}

static int visit_values(struct piece *piece)
{
    struct slice rest = slice_of_string(piece->text);
    for (;;) {
        pass_over(piece, &rest, strspn(rest.data, " \t\r\n"));
        if (rest.size == 0)
            break;
        json_error_t error;
        json_auto_t *value =
            json_loadb(rest.data, rest.size,
                       JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
        struct json_found found = { piece->line, value, (size_t)error.position, error.text };

        /* Only where the brace stands alone does a value go on in the next line. */
        const char *end = memchr(rest.data, '\n', rest.size);
        size_t first_size = end ? (size_t)(end - rest.data) : rest.size;
        bool is_spread = slice_is(slice_trim((struct slice){ rest.data, first_size }), "{");
        if (!value && is_spread && json_error_code(&error) != json_error_premature_end_of_input)
            found.line += error.line - 1;
        if (piece->visit(piece->context, &found) != 0)
            return -1;
        pass_over(piece, &rest, value ? found.size_bytes : is_spread ? rest.size : first_size);
    }
    g_string_truncate(piece->text, 0);
    return 0;
}

int json_file_read(FILE *file, int (*visit)(void *context, const struct json_found *found),
                   void *context, struct error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct piece piece = { text, 1, visit, context };
    g_autofree char *buffer = NULL;
    size_t room = 0;
    for (ssize_t size = 0; (size = getline(&buffer, &room, file)) > 0;) {
        struct slice line = { buffer, (size_t)size };
        if (slice_starts_with(line, "\xef\xbb\xbf"))
            line = (struct slice){ line.data + 3, line.size - 3 };
        if (piece.line == 1 && text->len == 0 && memchr(slice_data(line), '\0', line.size))
            return FAIL(err, "the file is not UTF-8 text; save it as that");
        if (slice_starts_with(line, "{") && visit_values(&piece) != 0)
            return -1;
        if (text->len + line.size > PIECE_MAX_BYTES)
            return FAIL(err, "line %" PRId64 " starts a value of more than 1 GiB", piece.line);
        g_string_append_len(text, line.data, (gssize)line.size);
    }
    if (ferror(file))
        return FAIL(err, "cannot read the file: %s", g_strerror(errno));
    return visit_values(&piece);
}
