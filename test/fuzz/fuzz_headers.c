/* A record's headers, read as the plain form, as another framework's dead letter and as a receipt.
 */
#include "fuzz.h"
#include "wire/plain_form.h"
#include "wire/receipt.h"

void fuzz(struct slice input)
{
    g_autoptr(GArray) headers = g_array_new(FALSE, FALSE, sizeof(struct header));
    const struct record record = record_of(input, headers);
    check_arrival(&record, false);
    check_arrival(&record, true);

    struct receipt receipt, again;
    char text[RECEIPT_TEXT_BYTES];
    INVARIANT(forward_cancelled_id(&record).size == 0 || !receipt_is_alone(&record));
    if (!receipt_read(&receipt, &record))
        return;
    receipt_format(&receipt, "retry", 0, text);
    const struct header header = { slice_of(RECEIPT_HEADER), slice_of(text) };
    INVARIANT(receipt_read(&again, &(struct record){ .headers = &header, .header_count = 1 }));
    INVARIANT(memcmp(&receipt, &again, offsetof(struct receipt, is_unavailable)) == 0);
}
