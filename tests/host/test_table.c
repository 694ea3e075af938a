// What a table's columns mean, what is refused, and how predictions are written.
#include "io/predictions.h"
#include "io/table_cells.h"
#include "jobs/train_setup.h"
#include "support/layer_cases.h"
#include "support/tables.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define HEAD "x,y,kind\n1,2,a\n3,4,b\n"
#define CHECK(cases, ...) check_tables(cases, CN_COUNT(cases), (clnet_data_options){__VA_ARGS__})

static void bad_cells_are_named_by_row_and_column(void **state) {
    (void)state;
    static const table_case cases[] = {
        {HEAD "5,,a\n", NULL, "t.csv: row 4, column 2 (\"y\"): the value is missing"},
        {"Title\r\n\r\n" HEAD "\n5,NA,a\n", NULL, "row 7, column 2 (\"y\"): \"NA\" stands for a"},
        {HEAD "1,2,\"a\nb\"\n?,6,a\n", NULL, "row 6, column 1 (\"x\"): \"?\" stands for a"},
        {HEAD "5,6,NaN\n", NULL, "row 4, column 3 (\"kind\"): \"NaN\" stands for a"},
        {HEAD "5,6\n", NULL, "row 4, column 3 (\"kind\"): the value is missing"},
        {HEAD "5,-Inf,a\n", NULL, "row 4, column 2 (\"y\"): \"-Inf\" is not finite"},
        {HEAD "5,3.5e38,a\n", NULL, "row 4, column 2 (\"y\"): 3.5e38 is too large"},
        {"x,y\n1,2\n3,1e999999999999\n", NULL, "row 3, column 2 (\"y\"): 1e999999999999 is too"},
        {"x,y\n3.4028235e38,1e-99\n", NULL, "x > y {}: 3.402823e+38 >0;"},
        {HEAD "5,\x1B[2J,a\n", NULL, "row 4, column 2 (\"y\"): \"?[2J\" is text"},
        {"x,c,y\n1,red,2\n3,blue,4\n", NULL, "row 2, column 2 (\"c\"): \"red\" is text, but a"},
        {"c,y\nred,a\nblue,b\n", NULL, "row 2, column 1 (\"c\"): \"red\" is text"},
        {"a,1,2\nb,3,4\na,5,6\n", NULL, "if it has the labels, choose it with --target 1"},
        {HEAD "5,6,a,7\n", NULL, "row 4, column 4: it holds \"7\", but the header, in row 1, has"},
        {"1,2,a\n3,4,a\n5,6,b,7\n", NULL, "row 3, column 4: it holds \"7\", but the other rows"},
        {"x,y,kind\n1,5,2,5,a\n3,5,4,5,b\n", NULL, "such as a decimal one, needs quotes"},
        {"x,kind\n1,5,a\n2,5,b\n3,5,a\n", NULL, "row 2, column 3: it holds \"a\""},
        {"x,y,\n1,2,a\n3,4,b\n", NULL, "no name for this column; name or remove the column"},
        {",y,kind\n1.5,2,a\n3,4,b\n", NULL, "row 1, column 1: the column has no name"},
        {HEAD "Source: a survey\n", NULL, "row 4, column 1 (\"x\"): \"Source: a survey\" is text"},
        {HEAD "5,6,\"a\n7,8,b\n", NULL, "row 4, column 3 (\"kind\"): its opening quote has no"},
        {HEAD "5,\"6\"7,a\n", NULL, "row 4, column 2 (\"y\"): its opening quote has no"},
        {HEAD "5,6,\"a\n7,8,b\"\n", NULL, "row 4, column 3 (\"kind\"): its quotes enclose"},
        {HEAD "5,6,é\n7,8,\xE9\n", NULL, "row 5 is not UTF-8, though row 4 is"},
        {HEAD "5,6,\x81\n", NULL, "row 4 is neither UTF-8 nor WINDOWS-1252"},
        {"x,y,kind\n", NULL, "there are no rows of numbers under row 1"},
        {" \n,,\n", NULL, "t.csv: it is empty"},
        {"x\n1.5\n2.5\n", NULL, "row 2 has only one column"},
        {"PK\3\4", NULL, "save the sheet as CSV"},
        {"\x1F\x8B\x08", NULL, "compressed with gzip"},
    };
    CHECK(cases, 0);
    assert_contains(table_outcome(HEAD "\0", sizeof HEAD, (clnet_data_options){0}),
                    "row 4 has a NUL byte");
}

static void thousands_are_never_taken_for_decimals(void **state) {
    (void)state;
    static const table_case cases[] = {
        {"x,y\n\"1,234.5\",1\n", NULL, "row 2, column 1 (\"x\"): \"1,234.5\" has its digits in"},
        {"x;y\n1;1 234,5\n", NULL, "row 2, column 2 (\"y\"): \"1 234,5\" has its digits in"},
        {"x;y\n1.234.567;1\n", NULL, "has its digits in groups"},
        {"x;y\n1.234;1\n2;0,5\n", NULL,
         "row 2, column 1 (\"x\"): \"1.234\" has a point, but row 3"},
        {"x,y\n0.5,1\n2,\"1,234\"\n", NULL, "row 3, column 2 (\"y\"): \"1,234\" has a comma"},
        {"x,y\n\"1,234\",1\n", NULL, "row 2, column 1 (\"x\"): \"1,234\" is ambiguous"},
        {"x;y\n1.234;1\n", NULL, "\"1.234\" is ambiguous"},
        {"x\ty\n850\t1\n1.234\t2\n", NULL, "row 3, column 1 (\"x\"): \"1.234\" is ambiguous"},
        {"x;y\n1.234;1\n0.125;2\n", NULL, "x > y {}: 1.234 >1; 0.125 >2;"},
        {"x;y\n1,234;1\n", NULL, "x > y {}: 1.234 >1;"},
        {"x,y\n850,1\n1.234,2\n", NULL, "x > y {}: 850 >1; 1.234 >2;"},
    };
    CHECK(cases, 0);
}

static void a_target_is_one_column(void **state) {
    (void)state;
    static const table_case cases[] = {
        {"k,K,x\n1,2,3\n", "K", "k,x > K {}: 1 3 >2;"},
        {"ab,Ab,x\n1,2,3\n", "AB", "row 1: columns 1 and 2 are both called \"AB\""},
        {"x,x,y\n1,2,3\n", NULL, "x,x > y {}: 1 2 >3;"},
        {"a,b,1\n1,2,3\n", "1", "write name:1 or column:1"},
        {"a,b,1\n1,2,3\n", "name:1", "a,b > 1 {}: 1 2 >3;"},
        {"a,b,1\n1,2,3\n", "column:1", "b,1 > a {}: 2 3 >1;"},
        {"a,2,c\n1,2,3\n", "2", "a,c > 2 {}: 1 3 >2;"},
        {HEAD, "knid", "row 1 has no column \"knid\" for the target (did you mean \"kind\"?)"},
        {HEAD, "0", "columns count from 1, and the last is 3"},
        {"1,7,3\n4,5,6\n", "7", "the target cannot be column 7"},
        {"1,2,a\n3,4,b\n5,6,a\n", "a", "there is no header above row 1, so no column \"a\""},
    };
    CHECK(cases, 0);
}

static void targets_are_classes_or_numbers(void **state) {
    (void)state;
    static const table_case usual[] = {
        {"5,10\n5,9\n5,10.0\n5,-1\n5,9\n5,-1\n", NULL,
         " >  {-1,9,10}: 5 >2; 5 >1; 5 >2; 5 >0; 5 >1; 5 >0;"},
        {"5,-0\n5,0\n5,1\n5,1\n", NULL, " >  {0,1}: 5 >0; 5 >0; 5 >1; 5 >1;"},
        {"5,10\n5,9\n5,8\n5,8\n", NULL, " >  {}: 5 >10; 5 >9; 5 >8; 5 >8;"},
        {"5,.5\n5,1\n5,.5\n5,1\n", NULL, " >  {}: 5 >0.5; 5 >1; 5 >0.5; 5 >1;"},
        {"x,y\n5,True\n5,False\n", NULL, "x > y {False,True}: 5 >1; 5 >0;"},
        {"x,y\n5,02\n5,5+\n5,02\n5,5+\n", NULL, "x > y {02,5+}: 5 >0; 5 >1; 5 >0; 5 >1;"},
        {"x,y\n5,0\n5,1\n5,l\n5,0\n5,1\n", NULL, "row 4, column 2 (\"y\"): \"l\" is text, among"},
        {"x,y\n5,a\n5,b\n5,A\n", NULL, "row 4, column 2 (\"y\"): \"A\" and \"a\", in row 2, are"},
        {"x,y\n5,a\n6,a\n", NULL, "every row has the target \"a\""},
    };
    CHECK(usual, 0);
    static const table_case classes[] = {
        {"x;y\n5;0,5\n5;-2\n", NULL, "x > y {-2,0.5}: 5 >1; 5 >0;"},
        {"x,y\n5,0\n5,l\n5,0\n", NULL, "x > y {0,l}: 5 >0; 5 >1; 5 >0;"}};
    CHECK(classes, .loss = CLNET_LOSS_CROSS_ENTROPY);
    static const table_case numbers[] = {
        {"5,1\n5,2\n5,1\n5,2\n", NULL, " >  {}: 5 >1; 5 >2; 5 >1; 5 >2;"},
        {HEAD, NULL, "row 2, column 3 (\"kind\"): \"a\" is not a number, but the loss"}};
    CHECK(numbers, .loss = CLNET_LOSS_SQUARED_ERROR);
}

// `label` is the format of each row's number modulo `classes`.
static const char *long_outcome(const char *label, int classes, int rows, const char *end) {
    cn_text text = {0};
    cn_text_add(&text, "id,x,y\n");
    for (int row = 0; row < rows; row++)
        cn_text_add(&text, "%d,5,%s\n", row, cn_phrase_of(label, row % classes).text);
    cn_text_add(&text, "%s", end);
    const char *outcome = table_outcome(text.bytes, text.length, (clnet_data_options){0});
    cn_text_free(&text);
    return outcome;
}

static void long_columns_are_judged_whole(void **state) {
    (void)state;
    assert_contains(long_outcome("%d", 32, 300, ""), ",30,31}");
    assert_contains(long_outcome("%d", 32, 300, "1,5,32\n"), "{}");
    assert_contains(long_outcome("%d", 2, 300, ""), "column 1 (\"id\") counts the rows");
    assert_contains(long_outcome("c%d", 100, 300, ""), ",c98,c99}");
    assert_contains(long_outcome("%d kg", 12, 20, ""), "12 texts such as \"0 kg\" in 20 rows");
    assert_contains(long_outcome("c%d", 2, 300, "1,5,c7\n"), "row 302, column 3 (\"y\"): no other");
    assert_contains(long_outcome("%d.5", 40, 300, "1,5,x\n1,5,x\n"), "row 302, column 3");
}

static void tables_that_are_too_large_are_refused_at_once(void **state) {
    (void)state;
    static char row[2 * (CN_MOST_COLUMNS + 1)];
    for (size_t i = 0; i < sizeof row; i++)
        row[i] = i % 2 ? ',' : '1';
    assert_contains(table_outcome(row, sizeof row, (clnet_data_options){0}), "2^20 columns");
    assert_int_equal(truncate("t.csv", CN_MOST_TABLE_BYTES), 0);
    clnet_data *data = NULL;
    assert_fails(clnet_data_load("t.csv", NULL, &data), CLNET_ERROR_INPUT, "must be under 1");
    assert_fails(clnet_data_load("/dev/zero", NULL, &data), CLNET_ERROR_INPUT, "NUL byte");
    assert_fails(clnet_data_load(
                     ".", &(clnet_data_options){sizeof(clnet_data_options), .target = "y"}, &data),
                 CLNET_ERROR_INPUT, "is not a table");
}

// ---- With a model

#define LEGEND "x,y > kind {b,a,7}:"
#define NAMES                                                                                      \
    "'features': ['x', 'y'], 'target': 'kind', 'target_place': 1, 'classes': ['b','a','7'],"

static clnet_model *dense_model(const char *names, int inputs, int outputs) {
    return model_from(cn_phrase_of("%s 'input': %d, 'layers': [{'type': 'dense', 'outputs': %d}]",
                                   names, inputs, outputs)
                          .text);
}

static void a_table_follows_a_models_names(void **state) {
    (void)state;
    clnet_model *model = dense_model(NAMES, 2, 3);
    static const table_case scoring[] = {
        {HEAD "5,6,7.0\n", NULL, LEGEND " 1 2 >1; 3 4 >0; 5 6 >2;"},
        {"Y;kind;X\n2,5;a;1\n", NULL, LEGEND " 1 2.5 >1;"},
        {"y,x\n2,1\n", NULL, LEGEND " 1 2;"},
        {"y,x,kind\n2,1,\n4,3,?\n", NULL, LEGEND " 1 2; 3 4;"},
        {"1,2\n", NULL, LEGEND " 1 2;"},
        {"7,1,2\n", NULL, LEGEND " 1 2 >2;"},
        {"1,2,a\n", "3", LEGEND " 1 2 >1;"},
        {"x,y,truth\n1,2,a\n", "truth", "x,y > truth {b,a,7}: 1 2 >1;"},
        {"id,y,x\nr1,2,1\n", NULL, LEGEND " 1 2; ! t.csv: the model has no use for the column id"},
        {"x,y\n1,2\n", "kind", LEGEND " 1 2; ! t.csv has no column \"kind\", so there is nothing"},
        {"x,z\n1,2\n", NULL, "row 1 has no column \"y\", which the model takes"},
        {"x,y,y\n1,2,3\n", NULL, "columns 2 and 3 are both called \"y\""},
        {HEAD, "y", "the model takes this column as an input"},
        {HEAD "5,6,c\n", NULL, "row 4, column 3 (\"kind\"): the model has no class \"c\""},
        {HEAD "5,6,\n", NULL, "row 4, column 3 (\"kind\"): the value is missing"},
        {"1.5\n", NULL, "row 1 has 1 column, but the model takes 2 features"},
        {"a,1,2,3\n", NULL, "3 features besides column 1, the target, but the model takes 2"},
    };
    CHECK(scoring, .model = model, .part = CLNET_DATA_TEST);
    static const table_case training[] = {
        {"kind,y,x\na,2,1\n", NULL, LEGEND " 1 2 >1;"},
        {"x,y\n1,2\n", NULL, "no column \"kind\", which the model was trained to predict"}};
    CHECK(training, .model = model);
    clnet_model_destroy(model);
}

static void a_model_with_no_names_decides_by_its_outputs(void **state) {
    (void)state;
    clnet_model *model = dense_model("", 1, 3);
    static const table_case classes[] = {
        {"x,y\n5,2\n", NULL, "x > y {0,1,2}: 5 >2;"},
        {"x,y\n5,3\n6,1\n7,2\n", NULL, "x > y {1,2,3}: 5 >2; 6 >0; 7 >1;"},
        {"x,y\n5,a\n6,b\n", NULL, "2 distinct targets (a, b), but the model has 3 outputs"}};
    CHECK(classes, .model = model);
    static const table_case unnamed[] = {
        {"x,y\n5,c\n6,b\n7,a\n", NULL, "its outputs are taken for a, b, c, in that order"},
        {"x\n1.5\n2\n", NULL, "x >  {}: 1.5; 2;"},
        {"1,5\n2,0\n", NULL, "row 1, column 2 may be a target, or the decimals after a comma"}};
    CHECK(unnamed, .model = model, .part = CLNET_DATA_TEST);
    clnet_model_destroy(model);
    model = dense_model("'features': ['x'],", 1, 1);
    static const table_case numbers[] = {
        {"x,y\n5,0\n5,1\n5,0\n5,1\n", NULL, "x > y {}: 5 >0; 5 >1; 5 >0; 5 >1;"},
        {"x,y\n5,a\n", NULL, "\"a\" is not a number, but the model has 1 output"}};
    CHECK(numbers, .model = model);
    clnet_model_destroy(model);
}

static clnet_status check_training(const char *names, int outputs, const char *table,
                                   clnet_loss *loss) {
    clnet_model *model = dense_model(names, 2, outputs);
    clnet_data *data = NULL;
    put_file("t.csv", table, strlen(table));
    assert_ok(clnet_data_load("t.csv", NULL, &data));
    cn_training training;
    clnet_status status = cn_training_check(&training, model, data, NULL);
    *loss = training.options.loss;
    clnet_data_destroy(data);
    clnet_model_destroy(model);
    return status;
}

static void data_that_was_read_without_the_model_is_checked_against_it(void **state) {
    (void)state;
    clnet_loss loss = CLNET_LOSS_DEFAULT;
    assert_ok(check_training("", 1, "1,2,0.5\n", &loss));
    assert_int_equal(loss, CLNET_LOSS_SQUARED_ERROR);
    assert_ok(check_training("'classes': ['a', 'b'],", 2, HEAD, &loss));
    assert_int_equal(loss, CLNET_LOSS_CROSS_ENTROPY);
    assert_fails(check_training("'classes': ['b', 'a'],", 2, HEAD, &loss), CLNET_ERROR_INPUT,
                 "class 0 is \"a\" in the data, but \"b\" in the model");
    assert_fails(check_training("'features': ['y', 'x'],", 2, HEAD, &loss), CLNET_ERROR_INPUT,
                 "feature 0 is \"x\"");
    assert_fails(check_training("", 3, HEAD, &loss), CLNET_ERROR_INPUT, "the data has 2 classes");
}

static void arrays_take_class_names(void **state) {
    (void)state;
    const clnet_array x = {CLNET_F32, 2, {3, 2}, (float[6]){0}};
    const clnet_array y = {CLNET_I32, 1, {3}, (int32_t[]){2, 0, 1}};
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&x, &y, NULL, NULL, &data));
    const char *names[] = {"a", "é", "a"};
    assert_fails(clnet_data_set_class_names(data, 2, names), CLNET_ERROR_INPUT,
                 "example 0 has the");
    assert_fails(clnet_data_set_class_names(data, 3, names), CLNET_ERROR_INPUT, "two classes are");
    names[2] = "\xE9";
    assert_fails(clnet_data_set_class_names(data, 3, names), CLNET_ERROR_INPUT,
                 "class 2 is not text");
    assert_int_equal(clnet_data_class_count(data), 0);
    names[2] = "c";
    assert_ok(clnet_data_set_class_names(data, 3, names));
    assert_string_equal(clnet_data_class_name(data, 1), "é");
    assert_null(clnet_data_class_name(data, 3));
    clnet_data_info info = {.size = sizeof info};
    assert_ok(clnet_data_describe(data, &info));
    assert_true(info.features == 2 && !info.is_table && !info.target);
    clnet_data_destroy(data);
}

// ---- Predictions

static void check_written(const cn_predictions *predictions, const char *path, const char *wanted) {
    char found[256] = "";
    assert_ok(cn_predictions_write(predictions, path));
    get_file(path, found, sizeof found - 1);
    assert_string_equal(found, wanted);
}

static void labels_never_become_formulas(void **state) {
    (void)state;
    const char *const cases[][3] = {{"=1+1", "=1+1", "'=1+1"},
                                    {"+x", "+x", "'+x"},
                                    {"-2+3", "-2+3", "'-2+3"},
                                    {" @A1", " @A1", "' @A1"},
                                    {"\t5", " 5", "\"'\t5\""},
                                    {"\r=x", " =x", "\"'\r=x\""},
                                    {"-1", "-1", "-1"},
                                    {"-1.5e3", "-1.5e3", "-1.5e3"},
                                    {"a;=b,c", "a =b c", "\"a;=b,c\""}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        const char *names[] = {"\"n\"", cases[i][0]};
        const cn_predictions one = {
            1, 2, (float[]){0, logf(3)}, CN_OUTPUTS_LOGITS, (int32_t[]){1}, {names, 2, 2}};
        check_written(&one, "p.csv",
                      cn_phrase_of("prediction,\"P(\"\"n\"\")\",P(%s)\n%s,0.25,0.75\n", cases[i][1],
                                   cases[i][2])
                          .text);
    }
}

static void each_kind_of_output_has_its_columns(void **state) {
    (void)state;
    const float outputs[] = {-0.5F, 2, -INFINITY, NAN};
    const int32_t classes[] = {cn_predicted_class(outputs, 2), cn_predicted_class(outputs + 2, 2)};
    check_written(&(cn_predictions){2, 1, .outputs = outputs}, "p.CSV", "prediction\n-0.5\n2\n");
    check_written(&(cn_predictions){1, 2, .outputs = outputs}, "p.tsv",
                  "output(0)\toutput(1)\n-0.5\t2\n");
    check_written(
        &(cn_predictions){
            2, 2, outputs, CN_OUTPUTS_PLAIN, classes, {(const char *[]){"a", "é"}, 2, 2}},
        "p.csv", "\xEF\xBB\xBFprediction,output(a),output(é)\né,-0.5,2\n,NaN,NaN\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(bad_cells_are_named_by_row_and_column),
        test_in_folder(thousands_are_never_taken_for_decimals),
        test_in_folder(a_target_is_one_column),
        test_in_folder(targets_are_classes_or_numbers),
        test_in_folder(long_columns_are_judged_whole),
        test_in_folder(tables_that_are_too_large_are_refused_at_once),
        test_in_folder(a_table_follows_a_models_names),
        test_in_folder(a_model_with_no_names_decides_by_its_outputs),
        test_in_folder(data_that_was_read_without_the_model_is_checked_against_it),
        cmocka_unit_test(arrays_take_class_names),
        test_in_folder(labels_never_become_formulas),
        test_in_folder(each_kind_of_output_has_its_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
