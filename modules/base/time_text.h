/* A time with a zone, as the common languages and databases print it. */
#ifndef BASE_TIME_TEXT_H
#define BASE_TIME_TEXT_H

#include <glib.h>

/* Returns the time for the caller to free. NULL if the text is no time, has no zone, or leaves
 * doubt, as 03/04/2031 and the zone CST do. */
GDateTime *time_text_parse(const char *text);

#endif
