#include "rules/fair_share.h"

#include <stdlib.h>

static int compare_wants(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double fair_share(double rate, double *wants, size_t count)
{
    if (count > 1)
        qsort(wants, count, sizeof *wants, compare_wants);
    double parts = (double)count + 1;
    for (size_t i = 0; i < count; i++) {
        if (wants[i] >= 0 && wants[i] < rate / parts) {
            rate -= wants[i];
            parts--;
        }
    }
    return rate / parts;
}
