#include "tasks/analysis/clusters.h"

#include <math.h>

#include "stats/student.h"

struct lp_cluster_mean lp_cluster_mean_of(const struct lp_cluster *clusters, size_t count)
{
    struct lp_cluster_mean out = {.mean = NAN, .variance = NAN};
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += clusters[i].sum;
        out.count += clusters[i].count;
        out.clusters += clusters[i].count > 0;
    }
    if (out.clusters > 0)
        out.mean = sum / out.count;
    if (out.clusters < 2)
        return out;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double residual = clusters[i].sum - out.mean * clusters[i].count;
        squares += residual * residual;
    }
    const double n = (double)out.clusters;
    out.variance = n / (n - 1) * squares / (out.count * out.count);
    return out;
}

double lp_cluster_freedom(struct lp_cluster_mean a, struct lp_cluster_mean b)
{
    double variance = a.variance + b.variance;
    return variance * variance /
           (a.variance * a.variance / ((double)a.clusters - 1) +
            b.variance * b.variance / ((double)b.clusters - 1));
}

double lp_cluster_margin(struct lp_cluster_mean a, struct lp_cluster_mean b)
{
    double variance = a.variance + b.variance;
    if (!(variance > 0))
        return variance;
    return lp_student_quantile(0.975, lp_cluster_freedom(a, b)) * sqrt(variance);
}
