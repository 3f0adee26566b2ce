/* What the words of CI systems mean, as flags of a task. Unknown words mean nothing. */
#pragma once

#include "base/slice.h"

/* LP_TASK_FAILED or 0. Being cancelled is not failing. */
unsigned lp_task_status_flags(struct lp_slice status);
/* LP_TASK_PATCH, LP_TASK_MAINLINE or 0, from what asked for the work: "patch_request". */
unsigned lp_task_requester_flags(struct lp_slice requester);
