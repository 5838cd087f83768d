/* An IP address, or a range of them. */
#ifndef BASE_NETWORK_H
#define BASE_NETWORK_H

#include <netinet/in.h>
#include <stdbool.h>

/* IPv4 is held as a socket that takes both kinds shows it. */
struct network {
    struct in6_addr address;
    unsigned bits;
};

/* Reads ADDRESS or ADDRESS/BITS. */
bool network_parse(const char *text, struct network *network);

bool network_has(const struct network *network, const struct sockaddr *peer);

#endif
