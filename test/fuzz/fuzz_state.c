/* The retryd-state header of a forwarded record. The input is the state before base64. */
#include "fuzz.h"

void fuzz(struct slice input)
{
    g_autofree char *text = g_base64_encode((const guchar *)input.data, input.size);
    g_autoptr(GString) decoded = slice_from_base64(slice_of(text));
    INVARIANT(decoded && slice_equal(slice_of_string(decoded), input));

    const struct header headers[] = {
        { slice_of("retryd-target"), slice_of("orders") },
        { slice_of("retryd-group"), slice_of("billing") },
        { slice_of("retryd-state"), slice_of(text) },
    };
    check_arrival(&(struct record){ slice_of("retry-act-00h01m"), 0, 7, NOW_MS,
                                    .value = slice_of("value"), headers, G_N_ELEMENTS(headers) },
                  false);
}
