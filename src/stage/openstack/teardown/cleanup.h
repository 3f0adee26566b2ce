/* `longpole cleanup` for a run on OpenStack; see `clean_up` in stage/provider.h. */
#pragma once

#include "stage/provider.h"

int lp_os_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
