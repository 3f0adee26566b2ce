/* Keeps a run's outputs current while it goes on, so that a kill or a power cut loses only its last
 * seconds. Each save is a whole result, marked incomplete. A finished step is encoded once and
 * written twice, however many follow it. Files are written on a thread of their own, so that a slow
 * disk holds up neither a step nor a fleet's heartbeats. */
#pragma once

#include "command/outputs.h"
#include "load/load.h"

struct lp_checkpoint;

/* Sets aside the files that the outputs are to replace, and saves the result as it is. Borrows
 * both. After an error the older files are back. */
int lp_checkpoint_open(const struct lp_outputs *outputs, const struct lp_result *result,
                       struct lp_checkpoint **out, struct lp_error *err);
/* Saves the steps that have been appended to the result, and waits until they are on disk. */
int lp_checkpoint_save(struct lp_checkpoint *checkpoint, struct lp_error *err);
/* Whether the step that is running should be saved now. */
bool lp_checkpoint_is_due(struct lp_checkpoint *checkpoint);
/* Once that is so: starts to save the result with this step after its own. */
void lp_checkpoint_save_running(struct lp_checkpoint *checkpoint, const struct lp_step *step);
/* For when the result's steps have changed other than by appending. */
void lp_checkpoint_forget_steps(struct lp_checkpoint *checkpoint);
/* Releases it, so that the final result can be saved, and gives the older files that remain. With
 * `undoes`, for a run that never began, leaves the outputs as they were before it. */
struct lp_older_outputs lp_checkpoint_close(struct lp_checkpoint *checkpoint, bool undoes);
