#include "demo/shop.h"

#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "base/units.h"

enum { MISSPELT_EVERY = 19, CUSTOMERS = 9000 };

static const struct {
    const char *sku, *name;
    int price_cents;
} products[] = {
    { "KB-2041", "Mechanical keyboard", 8900 }, { "MN-2710", "27\" monitor", 27900 },
    { "CB-0317", "USB-C cable, 2 m", 1250 },    { "LP-1180", "Desk lamp", 4490 },
    { "HP-5502", "Headphones", 15900 },         { "NB-0096", "Notebook & pen", 890 },
    { "CF-7731", "Café filter set", 2400 },
};

static const struct {
    const char *city, *country, *currency;
} places[] = {
    { "München", "DE", "EUR" }, { "Leeds", "GB", "GBP" },  { "Lyon", "FR", "EUR" },
    { "Denver", "US", "USD" },  { "Zürich", "CH", "CHF" },
};

double shop_luck(int64_t n)
{
    return fmod(fabs((double)n) * 0.6180339887498949, 1); /* The golden ratio. */
}

/* An order keeps its luck between attempts: that makes some stubborn enough to run out of them. */
static bool is_unlucky(int64_t number, uint32_t attempt, uint32_t replays, int failure_percent)
{
    double luck = shop_luck(number % INT32_MAX - SHOP_FIRST_ORDER + 7 * (int64_t)replays);
    return luck < pow(failure_percent / 100.0, 1 + attempt / 2.0);
}

char *shop_make_order(int64_t number, const struct trouble *trouble, int64_t now_ms)
{
    size_t n = (size_t)number;
    json_t *items = json_array();
    int total_cents = 0;
    for (size_t i = 0; i <= n % 2; i++) {
        size_t product = (n + 3 * i) % G_N_ELEMENTS(products);
        int quantity = (int)((n / 2 + i) % 3) + 1;
        total_cents += quantity * products[product].price_cents;
        json_array_append_new(items, json_pack("{s:s, s:s, s:i, s:i}", "sku", products[product].sku,
                                               "name", products[product].name, "quantity", quantity,
                                               "price_cents", products[product].price_cents));
    }

    size_t place = n % G_N_ELEMENTS(places);
    bool is_misspelt = (number - SHOP_FIRST_ORDER) % MISSPELT_EVERY == 2 &&
                       is_unlucky(number, 0, 0, trouble->failure_percent);
    g_autofree char *customer = g_strdup_printf("cus_%zu", 1000 + n * 7919 % CUSTOMERS);
    g_autofree char *placed_at = units_format_time(now_ms);
    json_auto_t *order =
        json_pack("{s:I, s:s, s:s, s:o, s:i, s:s, s:{s:s, s:s}}", "order_id", (json_int_t)number,
                  "customer_id", customer, "placed_at", placed_at, "items", items, "total_cents",
                  total_cents, "currency", is_misspelt ? "EURO" : places[place].currency, "ship_to",
                  "city", places[place].city, "country", places[place].country);
    return json_dumps(order, JSON_COMPACT);
}

G_GNUC_PRINTF(3, 4)
static void refuse(struct verdict *verdict, const char *type, const char *format, ...)
{
    verdict->type = type;
    va_list args;
    va_start(args, format);
    g_vsnprintf(verdict->message, sizeof verdict->message, format, args);
    va_end(args);
}

static void check_form(struct verdict *verdict, const json_t *order)
{
    const char *currency = json_string_value(json_object_get(order, "currency"));
    if (!json_is_object(order))
        refuse(verdict, "DeserializationError", "the value is not a JSON object");
    else if (!currency || !g_regex_match_simple("^[A-Z]{3}$", currency, 0, 0))
        refuse(verdict, "ValidationError",
               "order %" PRId64 ": currency must be three capital letters, such as EUR",
               verdict->number);
    verdict->is_permanent = verdict->type != NULL;
}

static void fail_downstream(struct verdict *verdict)
{
    int64_t number = verdict->number;
    if (number % 7 < 4)
        refuse(verdict, "PaymentTimeout",
               "the payment gateway did not answer for order %" PRId64 " within 3000 ms", number);
    else if (number % 7 < 6)
        refuse(verdict, "LockTimeout", "the stock row is locked by transaction %" PRId64,
               70000 + number % 9973);
    else
        refuse(verdict, "ServiceUnavailable", "the tax service is overloaded");
}

struct verdict shop_judge(struct slice payload, uint32_t attempt, uint32_t replays,
                          const struct trouble *trouble)
{
    json_auto_t *order = json_loadb(slice_data(payload), payload.size, 0, NULL);
    struct verdict verdict = { MAX(json_integer_value(json_object_get(order, "order_id")), 0) };
    if (trouble->failure_percent > 0)
        check_form(&verdict, order);
    if (verdict.type)
        return verdict;

    if (trouble->is_database_down)
        refuse(&verdict, SHOP_DOWN_TYPE, SHOP_DOWN_MESSAGE);
    else if (is_unlucky(verdict.number, attempt, replays, trouble->failure_percent))
        fail_downstream(&verdict);
    return verdict;
}
