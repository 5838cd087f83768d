/* Keeps a request from being answered out of a store that lacks what Kafka has.
 *
 * What another instance has just decided or listed must be known here too, so a request first waits
 * for that. No dead letter is served before their topic has been read once. */
#ifndef HTTP_UP_TO_DATE_H
#define HTTP_UP_TO_DATE_H

#include "http/request.h"

/* Calls the route's handler, now or later, or else refuses the request. If the wait ran out,
 * request->lack says what is still unread. */
void up_to_date_handle(struct request *request);

#endif
