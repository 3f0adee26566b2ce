/* fio's reports, as version 3.33 writes them, less what longpole does not measure for each job: the
 * time to submit, the CPU, the spread of depths and the disks' utilisation. */
#pragma once

#include <stdio.h>

#include "compat/fio/figures.h"

/* Scripts look at the start of this. */
#define LP_FIO_VERSION "fio-3.33-longpole-" LP_VERSION

void lp_fio_report_normal(FILE *out, const struct lp_fio_figures *figures);
/* Version 3. */
void lp_fio_report_terse(FILE *out, const struct lp_fio_figures *figures);
/* With the bins, it is json+. */
void lp_fio_report_json(FILE *out, const struct lp_fio_figures *figures, bool with_bins);
