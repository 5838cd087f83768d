/* Importing lines of an export. */
#include "http/api.h"

static void clear_import(void *state)
{
    dead_import_free(*(struct dead_import **)state);
}

static json_int_t count_of(const json_t *outcomes, const char *outcome)
{
    json_int_t count = 0;
    for (size_t i = 0; i < json_array_size(outcomes); i++)
        count +=
            slice_is(json_slice(json_object_get(json_array_get(outcomes, i), "outcome")), outcome);
    return count;
}

static void on_imported(void *context, json_t *outcomes)
{
    struct request *request = context;
    json_int_t edited = count_of(outcomes, "edited"), restored = count_of(outcomes, "restored");
    if (edited + restored > 0 && !json_is_true(json_object_get(request->body, "dry_run")))
        api_log_action(request, "import",
                       json_pack("{s:I, s:I}", "edited", edited, "restored", restored));
    request_reply(request, MHD_HTTP_OK, json_pack("{s:o}", "items", outcomes));
}

static void import_lines(struct request *request)
{
    static const struct json_member members[] = {
        { "records", JSON_ARRAY }, { "restore", JSON_TRUE }, { "dry_run", JSON_TRUE }, { NULL }
    };
    const struct import_order order = {
        json_object_get(request->body, "records"),
        request->who,
        json_is_true(json_object_get(request->body, "dry_run")),
        json_is_true(json_object_get(request->body, "restore")),
        scope_of(request->query),
        on_imported,
        request,
    };
    struct error err;
    if (api_allow_parameters(request, NULL) != 0)
        return;
    if (json_check_members(request->body, members, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    } else if (!order.lines || json_array_size(order.lines) > IMPORT_LINES_MAX) {
        request_fail(request, MHD_HTTP_BAD_REQUEST,
                     "records must be an array of at most %d lines of an export", IMPORT_LINES_MAX);
    } else if ((order.is_dry_run || api_need_broker(request) == 0) &&
               api_need_all_read(request) == 0) {
        struct dead_import **import = request_keep(request, sizeof(void *), clear_import);
        *import = dead_import_start(request->instance, request->node->dead_letters, &order);
    }
}

const struct endpoint import_routes[] = {
    { "POST", API "/dead/import", ROLE_ADMIN, import_lines, .whole_records = 4 },
    { NULL },
};
