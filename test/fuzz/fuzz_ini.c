/* An ini file, from its bytes to the configuration. */
#include "fuzz.h"

#define SECRET "kY7-never-shown"

/* The settings in effect, or the error, for the caller to free. */
static char *outcome_of(const GString *file)
{
    struct error err;
    g_autoptr(GPtrArray) settings = settings_new();
    if (settings_parse_ini(settings, "retryd.ini", file->str, file->len, &err) != 0)
        return g_strdup(err.text);
    struct config *config = config_from_settings(g_steal_pointer(&settings), &err);
    if (!config)
        return g_strdup(err.text);

    char *printed = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&printed, &size);
    config_print(config, out);
    fclose(out);
    config_free(config);
    return printed;
}

void fuzz(struct slice input)
{
    if (slice_contains(input, slice_of(SECRET)))
        return;
    g_autoptr(GString) file = g_string_new("[kafka]\nsasl.password = " SECRET "\n");
    g_string_append_len(file, input.data, (gssize)input.size);
    g_autofree char *outcome = outcome_of(file);
    INVARIANT(*outcome && !strstr(outcome, SECRET));

    /* Saved on Windows, it means the same. */
    if (!memchr(input.data, '\r', input.size)) {
        g_string_replace(file, "\n", "\r\n", 0);
        g_string_prepend(file, "\xEF\xBB\xBF");
        g_autofree char *windows_outcome = outcome_of(file);
        INVARIANT(g_str_equal(outcome, windows_outcome));
    }
}
