#include "schema/proto_files.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

struct parser {
    struct proto_types *types;
    struct walk *walk;
    struct slice token; /* Empty at the end. */
    const char *start, *end;
    int oneofs;
};

static const char *after(const char *at, const char *end, const char *mark)
{
    const char *found = memmem(at, (size_t)(end - at), mark, strlen(mark));
    return found ? found + strlen(mark) : end;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        bool may_comment = *at == '/' && at + 1 < end;
        if (may_comment && at[1] == '/')
            at = after(at, end, "\n");
        else if (may_comment && at[1] == '*')
            at = after(at + 2, end, "*/");
        else if (g_ascii_isspace(*at) || *at & 0x80)
            at++;
        else
            break;
    }
    return at;
}

static bool is_word(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '.';
}

/* Returns the token, and moves on. A token is a dotted word, a string or one character. */
static struct slice take(struct parser *parser)
{
    struct slice taken = parser->token;
    const char *start = skip_blanks(taken.data + taken.size, parser->end), *at = start;
    if (at < parser->end && (*at == '"' || *at == '\'')) {
        for (at++; at < parser->end && *at != *start; at++)
            at += *at == '\\' && at + 1 < parser->end;
        at += at < parser->end;
    } else {
        while (at < parser->end && is_word(*at))
            at++;
        at += at == start && at < parser->end;
    }
    parser->token = (struct slice){ start, (size_t)(at - start) };
    return taken;
}

static bool accept(struct parser *parser, const char *text)
{
    bool is_there = slice_is(parser->token, text);
    if (is_there)
        take(parser);
    return is_there;
}

static int fail(const struct parser *parser, const char *wanted)
{
    int line = 1;
    for (const char *at = parser->start; at < parser->token.data; at++)
        line += *at == '\n';
    return FAIL(parser->walk->err, "line %d lacks %s", line, wanted);
}

static int expect(struct parser *parser, const char *text)
{
    return accept(parser, text) ? 0 : fail(parser, text);
}

/* Up to its semicolon, or to the end of its block. */
static int skip_statement(struct parser *parser)
{
    for (int depth = 0; parser->token.size > 0;) {
        char c = *take(parser).data;
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (depth == 0 && (c == ';' || c == '}'))
            return 0;
    }
    return fail(parser, "the end of a statement");
}

static void set_kind(struct parser *parser, struct proto_field *field, struct slice name)
{
    static const char *const scalars[PROTO_KIND_COUNT] = {
        NULL,      "double",   "float",    "int64",  "uint64", "int32", "fixed64",
        "fixed32", "bool",     "string",   NULL,     NULL,     "bytes", "uint32",
        NULL,      "sfixed32", "sfixed64", "sint32", "sint64",
    };
    for (int kind = 0; kind < PROTO_KIND_COUNT; kind++) {
        if (scalars[kind] && slice_is(name, scalars[kind]))
            field->kind = (enum proto_kind)kind;
    }
    field->type_name = proto_types_keep(parser->types, name);
}

/* Reads NAME = NUMBER and the rest of the statement. */
static int add_field(struct parser *parser, struct proto_type *type, struct proto_field field)
{
    field.name = proto_types_keep(parser->types, take(parser));
    if (expect(parser, "=") != 0)
        return -1;
    bool is_negative = accept(parser, "-");
    g_autofree char *digits = slice_to_text(parser->token);
    char *end = NULL;
    field.number = (int64_t)MIN(g_ascii_strtoull(digits, &end, 0), UINT32_MAX);
    if (end == digits || *end)
        return fail(parser, "a number");
    field.number *= is_negative ? -1 : 1;
    g_array_append_val(type->fields, field);
    return skip_statement(parser);
}

/* Its entry is no message that a frame's indexes count, as it is none in the text. */
static int read_map(struct parser *parser, struct proto_type *type)
{
    struct proto_field parts[] = { { "key", 1 }, { "value", 2 } };
    set_kind(parser, &parts[0], take(parser));
    if (expect(parser, ",") != 0)
        return -1;
    set_kind(parser, &parts[1], take(parser));
    if (expect(parser, ">") != 0)
        return -1;
    g_autofree char *name = g_strdup_printf("%.*s entry", SLICE_ARGS(parser->token));
    struct proto_type *entry = proto_types_add(parser->types, type, slice_of(name), parser->walk);
    if (!entry)
        return -1;
    entry->is_map_entry = true;
    g_array_append_vals(entry->fields, parts, G_N_ELEMENTS(parts));
    return add_field(parser, type, (struct proto_field){ .type = entry, .is_repeated = true });
}

static int read_field(struct parser *parser, struct proto_type *type, int oneof)
{
    struct proto_field field = { .oneof = oneof };
    if (type->is_enum)
        return add_field(parser, type, field);
    field.is_repeated = accept(parser, "repeated");
    field.is_required = accept(parser, "required");
    accept(parser, "optional");
    struct slice kind = take(parser);
    if (slice_is(kind, "map") && accept(parser, "<"))
        return read_map(parser, type);
    set_kind(parser, &field, kind);
    return add_field(parser, type, field);
}

static int read_block(struct parser *parser, struct proto_type *type, int oneof);

static bool starts_type(struct parser *parser)
{
    return slice_is(parser->token, "message") || slice_is(parser->token, "enum");
}

static int read_type(struct parser *parser, struct proto_type *outer)
{
    bool is_enum = slice_is(take(parser), "enum");
    struct proto_type *type = proto_types_add(parser->types, outer, take(parser), parser->walk);
    if (!type)
        return -1;
    type->is_enum = is_enum;
    if (!is_enum)
        g_ptr_array_add(outer->messages, type);
    return read_block(parser, type, 0);
}

static int read_statement(struct parser *parser, struct proto_type *type, int oneof)
{
    if (accept(parser, ";"))
        return 0;
    if (accept(parser, "option")) {
        if (accept(parser, "map_entry") && accept(parser, "="))
            type->is_map_entry = !type->is_enum && accept(parser, "true");
        return skip_statement(parser);
    }
    if (accept(parser, "reserved"))
        return skip_statement(parser);
    if (type->is_enum)
        return read_field(parser, type, 0);
    if (accept(parser, "extensions") || accept(parser, "extend"))
        return skip_statement(parser);
    if (accept(parser, "oneof")) {
        take(parser);
        return read_block(parser, type, ++parser->oneofs);
    }
    if (!accept(parser, "export"))
        accept(parser, "local");
    return starts_type(parser) ? read_type(parser, type) : read_field(parser, type, oneof);
}

static int read_block(struct parser *parser, struct proto_type *type, int oneof)
{
    if (expect(parser, "{") != 0 || walk_enter(parser->walk) != 0)
        return -1;
    int rc = 0;
    while (rc == 0 && !accept(parser, "}"))
        rc = read_statement(parser, type, oneof);
    return walk_leave(parser->walk, rc);
}

/* It may stand after the messages that it names. */
static struct slice find_package(struct parser parser)
{
    while (parser.token.size > 0) {
        if (accept(&parser, "package"))
            return parser.token;
        if (skip_statement(&parser) != 0)
            break;
    }
    return NO_SLICE;
}

int proto_read_text(struct proto_types *types, struct slice text, struct walk *walk)
{
    const char *start = slice_data(text);
    struct parser parser = { types, walk, { start, 0 }, start, start + text.size };
    take(&parser);
    struct proto_type *file = proto_types_add(types, NULL, find_package(parser), walk);
    int rc = file ? 0 : -1;
    while (rc == 0 && parser.token.size > 0) {
        if (!accept(&parser, "export"))
            accept(&parser, "local");
        rc = starts_type(&parser) ? read_type(&parser, file) : skip_statement(&parser);
    }
    return rc;
}

/* NOLINTEND(misc-no-recursion) */
