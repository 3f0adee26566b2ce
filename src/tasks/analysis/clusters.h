/* A mean of observations that come in clusters, such as the tasks of one version or one span of
 * time. Those within a cluster rise and fall together, so the clusters are the evidence. With one
 * observation in each, a difference has Welch's interval. */
#pragma once

#include <stddef.h>

struct lp_cluster {
    double sum, count;
};

struct lp_cluster_mean {
    double mean;     /* NAN without observations. */
    double variance; /* Of that mean; NAN with fewer than two clusters. */
    double count;    /* Observations. */
    size_t clusters; /* Those that are not empty. */
};

struct lp_cluster_mean lp_cluster_mean_of(const struct lp_cluster *clusters, size_t count);
/* The degrees of freedom of the difference of two means, after Welch and Satterthwaite. */
double lp_cluster_freedom(struct lp_cluster_mean a, struct lp_cluster_mean b);
/* Half the width of the difference's 95% interval, or NAN. */
double lp_cluster_margin(struct lp_cluster_mean a, struct lp_cluster_mean b);
