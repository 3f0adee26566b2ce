#include "tasks/view/task_rows.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/sanitize.h"
#include "report/csv.h"

void lp_task_rows_begin(FILE *out)
{
    fputs("id,name,version,pool,attempt,scheduled_s,ready_s,start_s,finish_s,wait_s,naive_wait_s,"
          "run_s,slack_s,critical\r\n",
          out);
}

void lp_task_rows_write(const struct lp_task_row *row, void *out)
{
    const char *const texts[] = {row->id, row->name ? row->name : "", row->version, row->pool};
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        LP_AUTO(lp_freep) char *plain = lp_sanitize_line(texts[i]);
        lp_csv_write_text(out, plain);
        fputc(',', out);
    }
    fprintf(out, "%" PRIu64 ",", row->attempt);
    const double seconds[] = {row->scheduled_s, row->ready_s,      row->start_s, row->finish_s,
                              row->wait_s,      row->naive_wait_s, row->run_s,   row->slack_s};
    for (size_t i = 0; i < LP_COUNT(seconds); i++) {
        if (!isnan(seconds[i]))
            fprintf(out, "%.15g", seconds[i]);
        fputc(',', out);
    }
    fputs(row->critical ? "true\r\n" : "false\r\n", out);
}
