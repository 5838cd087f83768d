/* The dashboard's files, built into the binary. They hold no data, so they need no token. */
#include "http/server.h"

/* modules/web/web.mk defines WEB_FILES as a WEB_FILE for each. Together they make one table of
 * strings: a name, its text, and so on up to an empty name. */
#define WEB_FILE(name, path) ".asciz \"" name "\"\n.incbin \"" path "\"\n.byte 0\n"
__asm__(".pushsection .rodata\nweb_files:\n" WEB_FILES ".byte 0\n.popsection\n");
extern const char web_files[];

/* With Trusted Types and no policy for them, the browser parses no string as markup or script. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *text_of(const char *wanted)
{
    for (const char *name = web_files; *name;) {
        const char *text = name + strlen(name) + 1;
        if (g_str_equal(name, wanted))
            return text;
        name = text + strlen(text) + 1;
    }
    return NULL;
}

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        { ".css", "text/css; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_suffix(name, types[i][0]))
            return types[i][1];
    }
    return NULL;
}

/* A browser shows the body of a 401, and the page then asks for a token. */
static void get_page(struct request *request)
{
    request_send(request, request->caller.role == ROLE_NONE ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_OK,
                 "text/html; charset=utf-8", slice_of(text_of("index.html")),
                 (const char *const[]){ "Content-Security-Policy", policy, NULL });
}

static void get_asset(struct request *request)
{
    const char *text = text_of(request->argument), *type = type_of(request->argument);
    if (text && type)
        request_send(request, MHD_HTTP_OK, type, slice_of(text), NULL);
    else
        request_fail(request, MHD_HTTP_NOT_FOUND, "there is no such file");
}

const struct endpoint dashboard_routes[] = {
    { "GET", "/", ROLE_NONE, get_page },
    { "GET", "/assets/*", ROLE_NONE, get_asset },
    { NULL },
};
