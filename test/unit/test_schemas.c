/* The rules of the three formats. test/operations/test_schemas.py holds them to Confluent's own
 * serializers. In these tables ` stands for a double quote. */
#include "expect.h"
#include "schema/schema.h"

#define LOGICAL(type, name) "{`type`:`" type "`,`logicalType`:`" name "`}"
#define DECIMAL "{`type`:`bytes`,`logicalType`:`decimal`,`precision`:22,`scale`:2}"
#define LIST "{`type`:`record`,`name`:`a.L`,`fields`:[{`name`:`next`,`type`:[`null`,`L`]}]}"
#define MESSAGE(fields) "syntax = `proto3`; message M { " fields " }"

struct row {
    const char *schema, *json;
    struct slice body;
};

static struct error err;
static struct schema schema;
static struct frame frame;
static GString *value, *out;

static const char *quoted(const char *text)
{
    static char *last;
    g_free(last);
    return last = g_strdelimit(g_strdup(text), "`", '"');
}

static int load(const char *type, const char *text, struct slice body)
{
    schema_clear(&schema);
    g_string_append_len(g_string_truncate(value, 0), "\0\0\0\0\7",
                        g_str_equal(type, "PROTOBUF") ? 6 : 5);
    g_string_append_len(value, slice_data(body), (gssize)body.size);
    assert_true(
        frame_read(&frame, &(struct record){ .value = slice_of_string(value) }, PART_VALUE));
    return schema_compile(&schema, type, &(struct document){ "", slice_of(quoted(text)) }, 1, &err);
}

static int encode(const char *json)
{
    return schema_encode(&schema, &frame, slice_of(quoted(json)), out, &err);
}

static void check_shown(const char *type, const struct row *row)
{
    assert_int_equal(load(type, row->schema, row->body), 0);
    if (schema_show(&schema, &frame, out, &err) != 0)
        fail_msg("%s: %s", row->json, err.text);
    assert_string_equal(out->str, quoted(row->json));
    assert_int_equal(encode(row->json), 0);
    assert_true(g_string_equal(out, value));
}

/* Over a payload that cannot be read, so that the old bytes are not simply kept. */
static void check_both_ways(const char *type, const struct row *row)
{
    check_shown(type, row);
    g_autoptr(GString) expected = g_string_new_len(value->str, (gssize)value->len);
    assert_int_equal(load(type, row->schema, BYTES("\xff")), 0);
    assert_int_equal(encode(row->json), 0);
    if (!g_string_equal(out, expected))
        fail_msg("%s is encoded otherwise", row->json);
}

static void avro_values_survive_at_their_edges(void **state)
{
    const struct row rows[] = {
        { "`long`", "`-9223372036854775808`", BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\1") },
        { "`long`", "9007199254740991", BYTES("\xfe\xff\xff\xff\xff\xff\xff\x1f") },
        { "`float`", "0.1", BYTES("\xcd\xcc\xcc\x3d") },
        { "`float`", "3.4028235e+38", BYTES("\xff\xff\x7f\x7f") },
        { "`double`", "-0.0", BYTES("\0\0\0\0\0\0\0\x80") },
        { "`double`", "`-Infinity`", BYTES("\0\0\0\0\0\0\xf0\xff") },
        { "`string`", "`\\u0000\\n\xc3\xa9`", BYTES("\x08\0\n\xc3\xa9") },
        { DECIMAL, "`-0.01`", BYTES("\2\xff") },
        { DECIMAL, "`1.28`", BYTES("\4\0\x80") },
        { DECIMAL, "`-1.28`", BYTES("\2\x80") },
        { DECIMAL, "`184467440737095516.16`", BYTES("\x12\1\0\0\0\0\0\0\0\0") },
        { "{`type`:`fixed`,`name`:`F`,`size`:3,`logicalType`:`decimal`,`precision`:4}", "`-2`",
          BYTES("\xff\xff\xfe") },
        { LOGICAL("long", "timestamp-millis"), "`1969-12-31T23:59:59.999Z`", BYTES("\1") },
        { LOGICAL("long", "timestamp-nanos"), "`1677-09-21T00:12:43.145224192Z`",
          BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\1") },
        { LOGICAL("long", "timestamp-millis"), "`9223372036854775807`",
          BYTES("\xfe\xff\xff\xff\xff\xff\xff\xff\xff\1") },
        { LOGICAL("long", "local-timestamp-micros"), "`1970-01-01T00:00:00.000001`", BYTES("\2") },
        { LOGICAL("int", "date"), "`1969-12-31`", BYTES("\1") },
        { LOGICAL("int", "time-millis"), "`00:00:00.002`", BYTES("\4") },
        { LOGICAL("int", "time-millis"), "-1", BYTES("\1") },
        { "[`null`,`int`,`long`]", "{`long`:1}", BYTES("\4\2") },
        { LIST, "{`next`:{`next`:null}}", BYTES("\2\0") },
    };
    EACH (row, rows)
        check_both_ways("AVRO", row);
    check_shown("AVRO",
                &(struct row){ "{`type`:`array`,`items`:`int`}", "[1,2]", BYTES("\1\2\2\2\4\0") });
    check_shown("AVRO", &(struct row){ "`bytes`", "`AP8=`", BYTES("\0\xff") });
}

static void protobuf_values_survive_at_their_edges(void **state)
{
    const struct row rows[] = {
        { MESSAGE("uint64 n = 1;"), "{`n`:`18446744073709551615`}",
          BYTES("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\1") },
        { MESSAGE("sint32 n = 0x1 [deprecated = true]; sfixed32 f = 2;"),
          "{`n`:-2147483648,`f`:-1}", BYTES("\x08\xff\xff\xff\xff\x0f\x15\xff\xff\xff\xff") },
        { MESSAGE("enum E { option allow_alias = true; A = 0; B = 1; } repeated E e = 1;"),
          "{`e`:[`B`,7]}", BYTES("\x0a\2\1\7") },
        { MESSAGE("map<bool, string> m = 1; reserved 2 to 4;"), "{`m`:{`true`:`a`}}",
          BYTES("\x0a\5\x08\1\x12\1a") },
        { MESSAGE("repeated .M.E m = 1; message E { option map_entry = true; int64 key = 1; M "
                  "value = 2; }"),
          "{`m`:{`5`:{}}}", BYTES("\x0a\4\x08\5\x12\0") },
        { MESSAGE("google.protobuf.Timestamp t = 1;"), "{`t`:`1970-01-01T00:00:01.000000002Z`}",
          BYTES("\x0a\4\x08\1\x10\2") },
        { MESSAGE("google.type.Color c = 1;"), "{`@unknown`:`CgA=`}", BYTES("\x0a\0") },
        { "// }\noption (a) = { b: `};` }; message M { /* { */ p.q.N n = 1 [(c) = { d: [1] }]; }"
          "service S { rpc R (M) returns (M) {} } package p.q; message N { bytes b = 1; }",
          "{`n`:{`b`:`/w==`}}", BYTES("\x0a\3\x0a\1\xff") },
    };
    EACH (row, rows)
        check_both_ways("PROTOBUF", row);

    /* What a writer may do, and retryd's own never does. */
    const struct row odd[] = {
        { MESSAGE("repeated int32 n = 1; bool b = 2;"), "{`n`:[1,2,3],`b`:true}",
          BYTES("\x08\1\x10\0\x0a\1\2\x10\1\x08\3") },
        { MESSAGE("M m = 1; int32 a = 2; int32 b = 3;"), "{`m`:{`a`:1,`b`:2}}",
          BYTES("\x0a\2\x10\1\x0a\2\x18\2") },
        { MESSAGE("oneof o { int32 a = 1; int32 b = 2; }"), "{`a`:3}",
          BYTES("\x08\1\x10\2\x08\3") },
        { MESSAGE("map<string, int32> m = 1;"), "{`m`:{``:0}}", BYTES("\x0a\0") },
    };
    EACH (row, odd)
        check_shown("PROTOBUF", row);
}

static void a_payload_that_does_not_fit_says_where_and_takes_little(void **state)
{
    g_autofree char *deep = g_strnfill(500000, '\2');
    const struct {
        const char *type, *schema, *problem;
        struct slice body;
    } rows[] = {
        { "AVRO", "{`type`:`array`,`items`:`null`}", "more than 8 MiB", BYTES("\xfe\xff\xff\x7f") },
        { "AVRO", LIST, "nested more than 100 deep", slice_of(deep) },
        { "AVRO", LIST, "next.next: is not one of the choices", BYTES("\2\4") },
        { "AVRO", "`string`", "cut short", BYTES("\1xx") },
        { "AVRO", "`string`", "not UTF-8", BYTES("\2\xff") },
        { "AVRO", "`int`", "1 bytes follow", BYTES("\2\2") },
        { "PROTOBUF", MESSAGE("M m = 1;"), "m: is cut short", BYTES("\x0a\2\x0a\5") },
        { "PROTOBUF", MESSAGE(""), "wire type 3", BYTES("\x0b\x0c") },
        { "PROTOBUF", "enum E { A = 0; }", "a message that the schema does not have" },
        { "JSON", "{}", "not JSON", BYTES("{") },
    };
    EACH (row, rows) {
        assert_int_equal(load(row->type, row->schema, row->body), 0);
        assert_fails(schema_show(&schema, &frame, out, &err), row->problem);
    }
    assert_fails(load("AVRO", "`a.Gone`", NO_SLICE), "nothing defines a.Gone");
    assert_fails(load("PROTOBUF", "\nmessage M { int32 a; }", NO_SLICE), "line 2 lacks =");
    assert_fails(load("XML", "", NO_SLICE), "its type is XML");
}

static void an_edit_is_never_rounded_or_guessed(void **state)
{
    const char *const rows[][4] = {
        { "AVRO", "`int`", "2147483648", "to 2147483647" },
        { "AVRO", "`long`", "1e18", "whole number" },
        { "AVRO", "`long`", "99999999999999999999", "put it in quotes" },
        { "AVRO", "`float`", "1e39", "that a float can hold" },
        { "AVRO", DECIMAL, "1.5", "in quotes" },
        { "AVRO", DECIMAL, "`1.005`", "2 digits after the point" },
        { "AVRO", DECIMAL, "`100000000000000000000`", "precision of 22" },
        { "AVRO", LOGICAL("long", "timestamp-millis"), "`2030-01-31T09:00:00.0001Z`", "3 digits" },
        { "AVRO", LOGICAL("long", "timestamp-millis"), "`2030-01-31T09:00:00`", "a time such as" },
        { "AVRO", LOGICAL("long", "timestamp-nanos"), "`2500-01-01T00:00:00Z`", "too far" },
        { "AVRO", LOGICAL("long", "local-timestamp-millis"), "`2030-01-31T09:00:00+01:00`",
          "without a zone" },
        { "AVRO", LOGICAL("int", "date"), "`2030-02-30`", "a date such as" },
        { "AVRO", "[`int`,`long`]", "1", "TYPE is one of int, long" },
        { "AVRO", LIST, "{`next`:{}}", "next.next: is missing" },
        { "AVRO", LIST, "{`next`:null,`next`:null}", "duplicate" },
        { "PROTOBUF", MESSAGE("uint32 n = 1;"), "{`n`:-1}", "n: must be a whole number from 0" },
        { "PROTOBUF", MESSAGE("oneof o { int32 a = 1; M b = 2; }"), "{`a`:1,`b`:{}}",
          "b: is in a oneof with a" },
        { "PROTOBUF", "message M { required bool b = 1; }", "{}", "b: is missing" },
        { "PROTOBUF", MESSAGE("int32 a = 1;"), "{`@unknown`:`CAE=`}", "as it was shown" },
    };
    EACH (row, rows) {
        assert_int_equal(load((*row)[0], (*row)[1], NO_SLICE), 0);
        assert_fails(encode((*row)[2]), (*row)[3]);
    }
}

static void json_schema_keywords_pass_one_value_and_refuse_another(void **state)
{
    const char *const rows[][4] = {
        { "{`type`:[`integer`,`null`]}", "1.0", "1.5", "must be of the type" },
        { "{`enum`:[[1],`a`]}", "[1.0]", "[2]", "must be one of" },
        { "{`multipleOf`:0.01}", "19.99", "19.995", "multiple of 0.01" },
        { "{`maximum`:9007199254740992}", "9007199254740992", "9007199254740993", "maximum" },
        { "{`minimum`:0,`exclusiveMinimum`:true}", "123456789012345678901234", "0", "more than 0" },
        { "{`maxLength`:1,`pattern`:`^\\\\D$`}", "`\xc3\xa9`", "`1`", "must match" },
        { "{`items`:[{}],`additionalItems`:false}", "[1]", "[1,2]", "[1]: is not allowed" },
        { "{`uniqueItems`:true,`contains`:{`const`:1}}", "[2,1]", "[1,1]", "[1]: is there twice" },
        { "{`patternProperties`:{`^x`:{}},`additionalProperties`:false}", "{`xa`:1}", "{`a`:1}",
          "a: is not allowed" },
        { "{`dependentRequired`:{`a`:[`b`]}}", "{}", "{`a`:1}", "b: is missing" },
        { "{`if`:{`const`:1},`else`:{`not`:{`const`:2}}}", "1", "2", "must not fit" },
        { "{`oneOf`:[{`minimum`:1},{`minimum`:5}]}", "2", "6", "fits several" },
        { "{`oneOf`:[{`$ref`:`#/$defs/a~1b`},{`type`:`null`}],`$defs`:{`a/"
          "b`:{`type`:`object`,`required`:[`c`]}}}",
          "null", "{}", "c: is missing" },
        { "{`items`:{`not`:{`unevaluatedProperties`:false}}}", "[]", "[{}]", "cannot be checked" },
        { "{`items`:{`$ref`:`https://elsewhere.invalid/a`}}", "[]", "[1]", "cannot be checked" },
        { "{`items`:{`anyOf`:[{`$ref`:`#/items`},{`$ref`:`#/items`}]}}", "[]", "[1]", "nested" },
    };
    EACH (row, rows) {
        assert_int_equal(load("JSON", (*row)[0], NO_SLICE), 0);
        if (encode((*row)[1]) != 0)
            fail_msg("%s: %s", (*row)[0], err.text);
        assert_string_equal(out->str + 5, quoted((*row)[1]));
        assert_fails(encode((*row)[2]), (*row)[3]);
    }
}

int main(void)
{
    value = g_string_new(NULL);
    out = g_string_new(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(avro_values_survive_at_their_edges),
        cmocka_unit_test(protobuf_values_survive_at_their_edges),
        cmocka_unit_test(a_payload_that_does_not_fit_says_where_and_takes_little),
        cmocka_unit_test(an_edit_is_never_rounded_or_guessed),
        cmocka_unit_test(json_schema_keywords_pass_one_value_and_refuse_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
