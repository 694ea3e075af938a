// Files that users mistake for a model.
#ifndef CN_IO_FOREIGN_H
#define CN_IO_FOREIGN_H

// For a file that could not be read as a model: what it seems to be and what to do, or NULL.
const char *cn_foreign_model_advice(const char *path);

#endif
