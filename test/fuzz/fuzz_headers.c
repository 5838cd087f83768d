/* A record's headers, read both as the plain form and as another framework's dead letter. */
#include "fuzz.h"

void fuzz(struct slice input)
{
    g_autoptr(GArray) headers = g_array_new(FALSE, FALSE, sizeof(struct header));
    const struct record record = record_of(input, headers);
    check_arrival(&record, false);
    check_arrival(&record, true);
}
