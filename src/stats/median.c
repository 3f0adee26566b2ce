#include "stats/median.h"

#include <math.h>
#include <stdbool.h>

#include "base/random.h"

#define FEW_VALUES 12

/* Moves the values below the pivot (or equal to it too) to the front, and counts them. It does not
 * branch on the data, where a guess would be wrong half the time. */
static inline size_t partition(double *values, size_t count, double pivot, bool equal_too)
{
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += equal_too ? value <= pivot : value < pivot;
    }
    return front;
}

static double middle_of_three(const double *values, size_t count, struct lp_random *random)
{
    double a = values[lp_random_below(random, count)];
    double b = values[lp_random_below(random, count)];
    double c = values[lp_random_below(random, count)];
    return (a < b) == (b < c) ? b : (b < a) == (a < c) ? a : c;
}

double lp_select_rank(double *values, size_t count, size_t rank)
{
    struct lp_random random = {count};
    while (count > 1) {
        double pivot = middle_of_three(values, count, &random);
        size_t front = partition(values, count, pivot, false);
        if (front == 0) {
            front = partition(values, count, pivot, true);
            if (rank < front || front == 0)
                return pivot;
        }
        if (rank < front) {
            count = front;
        } else {
            values += front;
            count -= front;
            rank -= front;
        }
    }
    return values[0];
}

double lp_median(double *values, size_t count)
{
    if (count == 0)
        return NAN;
    double upper = lp_select_rank(values, count, count / 2);
    if (count % 2)
        return upper;
    double lower = values[0];
    for (size_t i = 1; i < count / 2; i++)
        lower = values[i] > lower ? values[i] : lower;
    return lower / 2 + upper / 2;
}

/* Quicksort, on the same partition: several times as fast as qsort(), which calls to compare. */
void lp_sort_values(double *values, size_t count)
{
    struct lp_random random = {count};
    while (count > FEW_VALUES) {
        double pivot = middle_of_three(values, count, &random);
        size_t front = partition(values, count, pivot, false);
        if (front > 0)
            lp_sort_values(values, front);
        else if ((front = partition(values, count, pivot, true)) == 0)
            break; /* The pivot is NAN. */
        values += front;
        count -= front;
    }
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && value < values[at - 1]; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}
