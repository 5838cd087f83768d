#include "base/network.h"

#include <arpa/inet.h>
#include <glib.h>

static struct in6_addr mapped(struct in_addr v4)
{
    return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4.s_addr } };
}

bool network_parse(const char *text, struct network *network)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    struct in_addr v4;
    bool is_v4 = parts[0] && inet_pton(AF_INET, parts[0], &v4) == 1;
    if (is_v4)
        network->address = mapped(v4);
    else if (!parts[0] || inet_pton(AF_INET6, parts[0], &network->address) != 1)
        return false;

    guint64 all = is_v4 ? 32 : 128, bits = all;
    if (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 1, all, &bits, NULL))
        return false;
    network->bits = (unsigned)(128 - all + bits);
    return true;
}

bool network_has(const struct network *network, const struct sockaddr *peer)
{
    struct in6_addr address =
        peer->sa_family == AF_INET
            ? mapped(((const struct sockaddr_in *)(const void *)peer)->sin_addr)
            : ((const struct sockaddr_in6 *)(const void *)peer)->sin6_addr;
    for (unsigned bit = 0; bit < network->bits; bit++) {
        if ((address.s6_addr[bit / 8] ^ network->address.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    }
    return true;
}
