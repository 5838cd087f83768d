/* cmocka, with assertions on slices and errors, and short ways to make a test's input. */
#ifndef TEST_EXPECT_H
#define TEST_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/config.h"
#include "wire/record.h"

/* A literal that may hold NULs. */
#define BYTES(literal) ((struct slice){ (literal), sizeof(literal) - 1 })

#define TEXT_HEADER(name, value) ((struct header){ slice_of(name), slice_of(value) })

#define MINIMAL_INI "[kafka]\nbootstrap.servers = localhost:9092\n"

#define assert_text(slice, text)                                                                   \
    do {                                                                                           \
        g_autofree char *actual_ = slice_to_text(slice);                                           \
        assert_string_equal(actual_, text);                                                        \
    } while (0)

/* Unlike slice_equal, this tells absent from empty. */
#define assert_same_bytes(a, b) assert_true(slice_equal(a, b) && !(a).data == !(b).data)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

/* The call must return -1, having put `part` in the test's `err`. */
#define assert_fails(call, part)                                                                   \
    do {                                                                                           \
        assert_int_equal(call, -1);                                                                \
        assert_contains(err.text, part);                                                           \
    } while (0)

#define EACH(item, array)                                                                          \
    for (typeof (&(array)[0])(item) = (array); (item) < (array) + G_N_ELEMENTS(array); (item)++)

/* Reads the text as the file retryd.ini. Returns NULL with err set if it is refused. */
static inline struct config *try_config(const char *ini, struct error *err)
{
    g_autoptr(GPtrArray) settings = settings_new();
    if (settings_parse_ini(settings, "retryd.ini", ini, strlen(ini), err) != 0)
        return NULL;
    return config_from_settings(g_steal_pointer(&settings), err);
}

static inline struct config *expect_config(const char *ini)
{
    struct error err;
    struct config *config = try_config(ini, &err);
    if (!config)
        g_error("%s", err.text);
    return config;
}

#endif
