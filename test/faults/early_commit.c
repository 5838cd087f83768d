/* Linked in with --wrap, this makes the mistake that the checker must catch: it commits a record's
 * offset as soon as the record is in the store. */
#include "store/backlog.h"

int64_t lowest_offset(struct backlog *backlog,
                      const struct source *source) __asm__("__wrap_backlog_lowest_offset");

int64_t lowest_offset(struct backlog *backlog, const struct source *source)
{
    return source->saved.bookmark.position;
}
