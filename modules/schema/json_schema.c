/* Checks JSON against a JSON Schema, drafts 4 to 2020-12. No C library for it is packaged.
 *
 * `format` only annotates, as the later drafts say. A keyword that is not implemented here refuses
 * the edit, since nobody could tell that it holds. */
#include <float.h>
#include <math.h>

#include "schema/format.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, and walk_enter bounds the depth. */

enum { STEPS_MAX = 1000000 };

struct check {
    struct walk *walk;
    json_t *documents; /* By name. */
    json_t *document;  /* That a "#" means. */
    GHashTable *patterns;
    int64_t steps;
    bool is_hopeless; /* It has failed for a reason that no other branch can mend. */
};

json_t *json_schema_parse(struct slice text, size_t flags, json_error_t *error)
{
    flags |= JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *json = json_loadb(slice_data(text), text.size, flags, error);
    return json ? json
                : json_loadb(slice_data(text), text.size, flags | JSON_DECODE_INT_AS_REAL, error);
}

static void *compile(const struct document *documents, size_t count, struct walk *walk)
{
    json_auto_t *all = json_object();
    for (size_t i = 0; i < count; i++) {
        json_error_t error;
        json_t *json = json_schema_parse(documents[i].text, 0, &error);
        if (!json) {
            error_format(walk->err, "it is not JSON: %s", error.text);
            return NULL;
        }
        json_object_set_new_nocheck(all, documents[i].name, json);
    }
    return json_incref(all);
}

static void release(void *compiled)
{
    json_decref(compiled);
}

static int show(const void *compiled, struct slice indexes, struct slice body, struct walk *walk)
{
    if (body.size > WALK_OUT_MAX)
        return FAIL(walk->err, "comes to more than %d MiB", WALK_OUT_MAX >> 20);
    json_auto_t *json = json_schema_parse(body, 0, NULL);
    if (!json || !slice_is_text(body))
        return FAIL(walk->err, "it is not JSON");
    g_string_append_len(walk->out, body.data, (gssize)body.size);
    return 0;
}

static int give_up(struct check *check, const char *keyword, const char *detail)
{
    check->is_hopeless = true;
    return FAIL(check->walk->err, "cannot be checked, since retryd does not follow %s%.100s",
                keyword, detail);
}

/* Fails with what a keyword asks for. */
static int fail_by(struct check *check, const char *lead, const json_t *wanted)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, wanted);
    return FAIL(check->walk->err, "%s %.*s", lead,
                SLICE_ARGS(slice_cut(slice_of_string(text), 300)));
}

/* Exact for integers and for doubles alike. */
static long double number_of(const json_t *json)
{
    return json_is_integer(json) ? (long double)json_integer_value(json) : json_real_value(json);
}

/* Unlike json_equal, it takes 1 and 1.0 as the same. */
static bool is_same(struct check *check, json_t *a, json_t *b)
{
    check->steps++;
    if (json_is_number(a) && json_is_number(b))
        return number_of(a) == number_of(b);
    if (!a || !b || json_typeof(a) != json_typeof(b) || (!json_is_array(a) && !json_is_object(a)))
        return json_equal(a, b);
    bool is =
        json_array_size(a) == json_array_size(b) && json_object_size(a) == json_object_size(b);
    for (size_t i = 0; is && i < json_array_size(a); i++)
        is = is_same(check, json_array_get(a, i), json_array_get(b, i));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (a, name, value)
        is = is && is_same(check, value, json_object_get(b, name));
    return is;
}

static bool is_among(struct check *check, json_t *json, const json_t *array, size_t count)
{
    for (size_t i = 0; i < count && check->steps <= STEPS_MAX; i++) {
        if (is_same(check, json, json_array_get(array, i)))
            return true;
    }
    return false;
}

static bool has_type(const json_t *json, const json_t *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    bool has = slice_is(json_slice(type), names[json_typeof(json)]) ||
               (slice_is(json_slice(type), "integer") && json_is_number(json) &&
                number_of(json) == floorl(number_of(json)));
    for (size_t i = 0; i < json_array_size(type); i++)
        has = has || has_type(json, json_array_get(type, i));
    return has;
}

static int check_value(struct check *check, json_t *schema, json_t *json)
{
    json_t *type = json_object_get(schema, "type"), *only = json_object_get(schema, "const");
    json_t *choices = json_object_get(schema, "enum");
    if (type && !has_type(json, type))
        return fail_by(check, "must be of the type", type);
    if (only && !is_same(check, json, only))
        return fail_by(check, "must be", only);
    if (choices && !is_among(check, json, choices, json_array_size(choices)))
        return fail_by(check, "must be one of", choices);
    return 0;
}

static int check_range(struct check *check, json_t *schema, long double number,
                       const char *min_keyword, const char *max_keyword)
{
    const json_t *min = json_object_get(schema, min_keyword);
    const json_t *max = json_object_get(schema, max_keyword);
    bool is_low = json_is_number(min) && number < number_of(min);
    if (!is_low && !(json_is_number(max) && number > number_of(max)))
        return 0;
    g_autofree char *lead = g_strconcat("breaks ", is_low ? min_keyword : max_keyword, NULL);
    return fail_by(check, lead, is_low ? min : max);
}

static int check_number(struct check *check, json_t *schema, json_t *json)
{
    long double number = number_of(json);
    const json_t *min = json_object_get(schema, "exclusiveMinimum");
    const json_t *max = json_object_get(schema, "exclusiveMaximum");
    /* In draft 4 these are switches. */
    min = json_is_true(min) ? json_object_get(schema, "minimum") : min;
    max = json_is_true(max) ? json_object_get(schema, "maximum") : max;
    if (json_is_number(min) && number <= number_of(min))
        return fail_by(check, "must be more than", min);
    if (json_is_number(max) && number >= number_of(max))
        return fail_by(check, "must be less than", max);

    /* As doubles, 19.99 is not quite a multiple of 0.01. */
    const json_t *step = json_object_get(schema, "multipleOf");
    long double slack = json_is_integer(step) ? 0 : fabsl(number) * 2 * DBL_EPSILON;
    if (json_is_number(step) && number_of(step) > 0 &&
        fabsl(remainderl(number, number_of(step))) > slack)
        return fail_by(check, "must be a multiple of", step);
    return check_range(check, schema, number, "minimum", "maximum");
}

/* Returns 1 if it matches, 0 if not, or -1. */
static int matches(struct check *check, const char *pattern, struct slice text)
{
    GRegex *regex = g_hash_table_lookup(check->patterns, pattern);
    if (!regex && (regex = g_regex_new(pattern, G_REGEX_DOLLAR_ENDONLY, 0, NULL)))
        g_hash_table_insert(check->patterns, (char *)pattern, regex);
    g_autoptr(GError) error = NULL;
    check->steps += 10;
    bool is_match =
        regex && g_regex_match_full(regex, text.data, (gssize)text.size, 0, 0, NULL, &error);
    return !regex || error ? give_up(check, "the pattern ", pattern) : is_match;
}

static int check_string(struct check *check, json_t *schema, json_t *json)
{
    struct slice text = json_slice(json);
    const json_t *pattern = json_object_get(schema, "pattern");
    int match = json_is_string(pattern) ? matches(check, json_string_value(pattern), text) : 1;
    if (match <= 0)
        return match < 0 ? -1 : fail_by(check, "must match", pattern);
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++)
        length += (text.data[i] & 0xc0) != 0x80;
    check->steps += (int64_t)text.size / 64;
    return check_range(check, schema, length, "minLength", "maxLength");
}

static int check_schema(struct check *check, json_t *schema, json_t *json);

/* For a schema that is only tried. */
static bool passes(struct check *check, json_t *schema, json_t *json)
{
    bool has_passed = !check->is_hopeless && check_schema(check, schema, json) == 0;
    g_string_truncate(check->walk->path, 0);
    return has_passed;
}

static int check_contains(struct check *check, json_t *schema, json_t *json)
{
    json_t *contains = json_object_get(schema, "contains");
    size_t found = 0;
    for (size_t i = 0; contains && i < json_array_size(json); i++)
        found += passes(check, contains, json_array_get(json, i));
    if (!contains || check->is_hopeless)
        return contains ? -1 : 0;
    if (found == 0 && !json_object_get(schema, "minContains"))
        return fail_by(check, "must contain", contains);
    return check_range(check, schema, found, "minContains", "maxContains");
}

static int check_array(struct check *check, json_t *schema, json_t *json)
{
    json_t *firsts = json_object_get(schema, "prefixItems"),
           *rest = json_object_get(schema, "items");
    if (json_is_array(rest)) {
        firsts = rest;
        rest = json_object_get(schema, "additionalItems");
    }
    bool is_set = json_is_true(json_object_get(schema, "uniqueItems"));
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_t *item = json_array_get(json, i);
        if (check_schema(check, i < json_array_size(firsts) ? json_array_get(firsts, i) : rest,
                         item) != 0 ||
            (is_set && is_among(check, item, json, i) && FAIL(check->walk->err, "is there twice")))
            return walk_blame_index(check->walk, i);
    }
    return check_contains(check, schema, json) != 0
               ? -1
               : check_range(check, schema, json_array_size(json), "minItems", "maxItems");
}

static int check_required(struct check *check, const json_t *names, const json_t *json)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !json_object_get(json, name)) {
            error_format(check->walk->err, "is missing");
            return walk_blame(check->walk, name);
        }
    }
    return 0;
}

static int check_member(struct check *check, json_t *schema, const char *name, json_t *value)
{
    json_t *own = json_object_get(json_object_get(schema, "properties"), name), *patterned = NULL;
    json_auto_t *name_json = json_string(name);
    if (check_schema(check, json_object_get(schema, "propertyNames"), name_json) != 0 ||
        check_schema(check, own, value) != 0)
        return -1;
    bool is_known = own;
    const char *pattern = NULL;
    json_object_foreach (json_object_get(schema, "patternProperties"), pattern, patterned) {
        int match = matches(check, pattern, slice_of(name));
        if (match < 0 || (match && check_schema(check, patterned, value) != 0))
            return -1;
        is_known = is_known || match;
    }
    return is_known ? 0
                    : check_schema(check, json_object_get(schema, "additionalProperties"), value);
}

static int check_object(struct check *check, json_t *schema, json_t *json)
{
    static const char *const dependencies[] = { "dependencies", "dependentRequired",
                                                "dependentSchemas" };
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json, name, value) {
        if (check_member(check, schema, name, value) != 0)
            return walk_blame(check->walk, name);
        for (size_t i = 0; i < G_N_ELEMENTS(dependencies); i++) {
            json_t *needed = json_object_get(json_object_get(schema, dependencies[i]), name);
            if (check_required(check, needed, json) != 0 || check_schema(check, needed, json) != 0)
                return -1;
        }
    }
    return check_required(check, json_object_get(schema, "required"), json) != 0
               ? -1
               : check_range(check, schema, json_object_size(json), "minProperties",
                             "maxProperties");
}

/* If none fits, the failure that lies deepest is the likeliest to be the mistake. */
static int check_choices(struct check *check, json_t *choices, json_t *json, bool is_exclusive)
{
    struct walk *walk = check->walk;
    struct error best = { "fits none of its choices" };
    g_autoptr(GString) best_path = g_string_new(NULL);
    size_t fitting = 0;
    for (size_t i = 0; i < json_array_size(choices) && (is_exclusive || fitting == 0); i++) {
        if (check_schema(check, json_array_get(choices, i), json) == 0) {
            fitting++;
        } else if (check->is_hopeless) {
            return -1;
        } else if (walk->path->len >= best_path->len) {
            best = *walk->err;
            g_string_assign(best_path, walk->path->str);
        }
        g_string_truncate(walk->path, 0);
    }
    if (!choices || fitting > 0)
        return fitting <= 1 ? 0 : FAIL(walk->err, "fits several choices of a oneOf");
    *walk->err = best;
    g_string_assign(walk->path, best_path->str);
    return -1;
}

static int check_logic(struct check *check, json_t *schema, json_t *json)
{
    json_t *all = json_object_get(schema, "allOf"), *shunned = json_object_get(schema, "not");
    json_t *condition = json_object_get(schema, "if");
    for (size_t i = 0; i < json_array_size(all); i++) {
        if (check_schema(check, json_array_get(all, i), json) != 0)
            return -1;
    }
    if (check_choices(check, json_object_get(schema, "anyOf"), json, false) != 0 ||
        check_choices(check, json_object_get(schema, "oneOf"), json, true) != 0)
        return -1;
    if (shunned && passes(check, shunned, json))
        return fail_by(check, "must not fit", shunned);
    json_t *then = condition
                       ? json_object_get(schema, passes(check, condition, json) ? "then" : "else")
                       : NULL;
    return check->is_hopeless ? -1 : check_schema(check, then, json);
}

static const char *id_of(const json_t *schema)
{
    const json_t *id = json_object_get(schema, "$id");
    return json_string_value(id ? id : json_object_get(schema, "id"));
}

static json_t *find_document(const struct check *check, const char *address)
{
    const char *base = id_of(check->document), *name = NULL;
    g_autofree char *absolute = base ? g_uri_resolve_relative(base, address, 0, NULL) : NULL;
    json_t *document = *address ? json_object_get(check->documents, address) : check->document;
    if (document)
        return document;
    json_object_foreach (check->documents, name, document) {
        const char *wanted = absolute ? absolute : address;
        if (g_str_equal(name, wanted) || g_strcmp0(id_of(document), wanted) == 0)
            return document;
    }
    return NULL;
}

/* A JSON Pointer as a URL has it. */
static json_t *follow_pointer(json_t *json, const char *fragment)
{
    g_autofree char *pointer = g_uri_unescape_string(fragment, NULL);
    if (!pointer || *pointer != '/')
        return pointer && !*pointer ? json : NULL;
    g_auto(GStrv) steps = g_strsplit(pointer + 1, "/", -1);
    for (char **step = steps; *step; step++) {
        g_autoptr(GString) name = g_string_new(*step);
        g_string_replace(name, "~1", "/", 0);
        g_string_replace(name, "~0", "~", 0);
        json = json_is_array(json) ? json_array_get(json, g_ascii_strtoull(*step, NULL, 10))
                                   : json_object_get(json, name->str);
    }
    return json;
}

static int check_reference(struct check *check, const char *reference, json_t *json)
{
    const char *mark = strchrnul(reference, '#');
    g_autofree char *address = g_strndup(reference, (size_t)(mark - reference));
    json_t *outer = check->document, *document = find_document(check, address);
    json_t *schema = follow_pointer(document, *mark ? mark + 1 : "");
    if (!schema)
        return give_up(check, "the $ref ", reference);
    check->steps += 10;
    check->document = document;
    int rc = check_schema(check, schema, json);
    check->document = outer;
    return rc;
}

static int check_keywords(struct check *check, json_t *schema, json_t *json)
{
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    if (reference && check_reference(check, reference, json) != 0)
        return -1;
    /* Up to draft 7, which is the registry's default, nothing beside a $ref counts. */
    if (reference && !slice_contains(json_slice(json_object_get(check->document, "$schema")),
                                     slice_of("/draft/20")))
        return 0;

    const char *const lacking[] = { "$dynamicRef", "$recursiveRef",
                                    json_is_array(json) ? "unevaluatedItems"
                                                        : "unevaluatedProperties" };
    for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++) {
        const json_t *found = json_object_get(schema, lacking[i]);
        if (found && !json_is_true(found))
            return give_up(check, lacking[i], "");
    }
    if (check_value(check, schema, json) != 0 ||
        (json_is_number(json) && check_number(check, schema, json) != 0) ||
        (json_is_string(json) && check_string(check, schema, json) != 0) ||
        (json_is_array(json) && check_array(check, schema, json) != 0) ||
        (json_is_object(json) && check_object(check, schema, json) != 0))
        return -1;
    return check_logic(check, schema, json);
}

/* What is no schema asks for nothing. */
static int check_schema(struct check *check, json_t *schema, json_t *json)
{
    struct walk *walk = check->walk;
    if (json_is_false(schema))
        return FAIL(walk->err, "is not allowed here");
    if (!json_is_object(schema))
        return 0;
    if (++check->steps > STEPS_MAX || walk_enter(walk) != 0) {
        check->is_hopeless = true;
        return -1;
    }
    return walk_leave(walk, check_keywords(check, schema, json));
}

static int encode(const void *compiled, struct slice indexes, json_t *json, struct walk *walk)
{
    g_autoptr(GHashTable) patterns =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_regex_unref);
    struct check check = { walk, (json_t *)compiled, json_object_get(compiled, ""), patterns };
    int rc = check_schema(&check, check.document, json);
    return check.steps > STEPS_MAX ? FAIL(walk->err, "takes more than %d steps to check", STEPS_MAX)
                                   : rc;
}

const struct format json_schema_format = {
    "JSON",          .is_json_text = true, .compile = compile,
    .free = release, .show = show,         .encode = encode,
};

/* NOLINTEND(misc-no-recursion) */
