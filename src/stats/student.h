/* Student's t and the normal distribution, to about 12 digits (9 beyond a million degrees of
 * freedom). Degrees of freedom are positive and need not be whole; INFINITY gives the normal.
 * An argument outside its range gives NAN. */
#pragma once

/* The chance of a value of at most z or t. For a small upper tail, pass the negative. */
double lp_normal_cdf(double z);
double lp_student_cdf(double t, double freedom);

/* The inverses, for p in [0, 1]: lp_student_quantile(0.975, 10) is 2.228. */
double lp_normal_quantile(double p);
double lp_student_quantile(double p, double freedom);
