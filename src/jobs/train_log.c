// The CSV log. Rows are appended, so that it can be followed while the run goes on.
#include "base/warning.h"
#include "io/file.h"
#include "jobs/train_run.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char header[] = "epoch,loss,accuracy,validation_loss,validation_accuracy,test_loss,"
                             "test_accuracy,learning_rate,examples_per_second\n";

// A figure that the run does not have is left empty.
static cn_phrase row_of(const clnet_epoch *epoch) {
    const double figures[] = {
        epoch->loss,      epoch->accuracy,      epoch->validation_loss, epoch->validation_accuracy,
        epoch->test_loss, epoch->test_accuracy, epoch->learning_rate,   epoch->examples_per_second};
    cn_phrase row = cn_phrase_of("%" PRId64, epoch->number);
    for (int i = 0; i < CN_COUNT(figures); i++)
        row = cn_phrase_of("%s,%s%s", row.text,
                           isnan(figures[i]) ? "" : cn_digits_phrase(figures[i], 9).text,
                           i + 1 < CN_COUNT(figures) ? "" : "\n");
    return row;
}

static clnet_status write_start(cn_output *output, int count, const clnet_epoch *epochs) {
    CN_TRY(cn_output_write(output, header, strlen(header)));
    for (int i = 0; i < count; i++) {
        cn_phrase row = row_of(&epochs[i]);
        CN_TRY(cn_output_write(output, row.text, strlen(row.text)));
    }
    return cn_output_commit(output);
}

static clnet_status write_failure(const cn_train_log *log) {
    return CN_FAIL(cn_errno_status(CLNET_ERROR_IO), "%s: cannot write the log: %s", log->path,
                   cn_errno_phrase(errno).text);
}

clnet_status cn_train_log_open(cn_train_log *log, const char *path, int count,
                               const clnet_epoch *epochs) {
    if (!path)
        return CLNET_OK;
    cn_output output = {0};
    CN_TRY(cn_output_open(&output, path));
    clnet_status status = write_start(&output, count, epochs);
    cn_output_abandon(&output);
    CN_TRY(status);
    log->path = path;
    log->stream = fopen(path, "ae");
    return log->stream ? CLNET_OK : write_failure(log);
}

void cn_train_log_add(cn_train_log *log, const clnet_epoch *epoch) {
    if (!log->stream || log->error.status != CLNET_OK)
        return;
    if (fputs(row_of(epoch).text, log->stream) >= 0 && fflush(log->stream) == 0)
        return;
    cn_first_error_keep(&log->error, write_failure(log));
    cn_warn("%s; training goes on without it", clnet_last_error());
}

clnet_status cn_train_log_close(cn_train_log *log) {
    if (log->stream && fclose(log->stream) != 0)
        cn_first_error_keep(&log->error, write_failure(log));
    log->stream = NULL;
    return cn_first_error_raise(&log->error);
}
