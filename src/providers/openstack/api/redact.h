/* Keeps passwords and tokens out of what a cloud says: its errors, faults and console logs. The
 * list of secrets is the process's, and any thread may use it. */
#pragma once

/* Accepts NULL. */
void lp_os_redact_add(const char *secret);
/* A new copy with "***" for each secret. A short one is hidden only as a whole word, since holes
 * in other words would spell it out. */
char *lp_os_redact(const char *text);
