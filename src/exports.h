// The functions that R calls. They are defined in bindings/, and declared here
// because Rcpp::compileAttributes() reads no subdirectory.
#ifndef METARIDGE_EXPORTS_H
#define METARIDGE_EXPORTS_H

#include <Rcpp/Lightest>

// The paper's estimators, with tuning if `settings` has several folds.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_hypercov(SEXP source, SEXP settings, SEXP control);

// `source` is list(store), or list(send_request, columns) for shards.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_model(SEXP source, SEXP layout, SEXP settings, SEXP control);

// A model with several grouping factors, curves, or sparse fixed factors.
// `source` is as for `read_factor_source`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_factors(SEXP source, SEXP layout, SEXP settings, SEXP control);

// Do the other fixed effects explain a level of a sparse fixed factor?
// [[Rcpp::export(rng = false)]]
SEXP cpp_has_aliased_levels(SEXP source, SEXP layout, SEXP control);

// The posterior of several factors' effects, at given variances.
// [[Rcpp::export(rng = false)]]
SEXP cpp_condition_effects(SEXP problem, SEXP control);

// A binary or count response. If `settings` has `parameters`, this returns the
// deviance and its gradient there instead, for the tests.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_family(SEXP source, SEXP layout, SEXP settings, SEXP control);

// For such a response: the effects of each task, or each row's curvature.
// [[Rcpp::export(rng = false)]]
SEXP cpp_approximate_tasks(SEXP rows, SEXP model, bool returns_curvatures,
                           SEXP control);

// Such a response with shared effects. `rows` is list(x, y, extras), whose
// `extras` are the offsets and the weights.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_family_factors(SEXP source, SEXP layout, SEXP settings,
                            SEXP control);

// The posterior of the effects of `priors$factors`, for such a response.
// [[Rcpp::export(rng = false)]]
SEXP cpp_approximate_factors(SEXP rows, SEXP priors, SEXP family, SEXP control);

// `rows` has the columns that `integrate_log_density` reads.
// [[Rcpp::export(rng = false)]]
SEXP cpp_integrate_log_density(SEXP rows, SEXP family, SEXP control);

// `rows` and `rule` are as for `find_small_quantiles`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_small_quantiles(SEXP rows, SEXP rule, double probability,
                              SEXP family, SEXP control);

// The tasks of this process, for one fit. The pointer keeps `source`, which is
// list(rows, folds, task_indices), alive.
// [[Rcpp::export(rng = false)]]
SEXP cpp_open_store(SEXP source, int shard_number);

// [[Rcpp::export(rng = false)]]
SEXP cpp_handle_request(SEXP store, SEXP request, SEXP control);

// The random effects of the store's tasks, as the fit left them reduced.
// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_stored_effects(SEXP store, SEXP model, SEXP control);

// [[Rcpp::export(rng = false)]]
void cpp_close_store(SEXP store);

// `model` is a fit's standardised model. Effects have a row per task.
// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_effects(SEXP rows, SEXP model, SEXP control);

// list(effects, summaries): the effects of all tasks of `labelled_rows`, and
// the summaries of `task_indices`, which increase from 1.
// [[Rcpp::export(rng = false)]]
SEXP cpp_update_tasks(SEXP labelled_rows, SEXP model, SEXP task_indices,
                      SEXP control);

// The same summaries, of the store's tasks as the fit left them reduced.
// [[Rcpp::export(rng = false)]]
SEXP cpp_summarise_stored_tasks(SEXP store, SEXP model, SEXP effects,
                                SEXP task_indices, SEXP control);

// The indices of the `ids` that have a byte beyond ASCII.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_non_ascii(SEXP ids);

// A hash table with linear probing, whose slots hold an index of `ids`, or 0.
// The id at each of `key_indices` is also entered under its element of `keys`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_build_id_index(SEXP ids, SEXP keys, SEXP key_indices);

// The increasing indices of the `ids` that may equal one of `keys`, apart from
// ASCII case, whitespace and final periods. If `id_index` is NULL, the `ids`
// are numbers in increasing order.
// [[Rcpp::export(rng = false)]]
SEXP cpp_search_ids(SEXP keys, SEXP ids, SEXP id_index);

// match(), by binary search, for integer vectors.
// [[Rcpp::export(rng = false)]]
SEXP cpp_match_sorted(SEXP values, SEXP sorted);

// Of the `size` stacked `rows` that follow `offset` in task order, the indices
// of those that may equal a row [x y] of `new_rows`. The relative `tolerance`
// is at most 1e-8.
// [[Rcpp::export(rng = false)]]
SEXP cpp_search_rows(SEXP rows, int offset, int size, SEXP new_rows,
                     double tolerance);

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_ridge(SEXP rows, SEXP omega, double ridge, double penalty,
                       SEXP control);

// [[Rcpp::export(rng = false)]]
SEXP cpp_predict_rows(SEXP rows, SEXP model, SEXP effects, SEXP control);

// A column for each member of `PredictionErrors`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_prediction_errors(SEXP rows, SEXP labelled_rows, SEXP model,
                                   SEXP noise_multiples, bool includes_mean,
                                   SEXP control);

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_prediction_covariance(SEXP rows, SEXP labelled_rows,
                                       SEXP model, SEXP control);

// The covariance of the mean, and the degrees of freedom of each row of
// `contrasts`, from the training tasks.
// [[Rcpp::export(rng = false)]]
SEXP cpp_infer_mean(SEXP source, SEXP model, SEXP mean_model, SEXP contrasts,
                    SEXP control);

// Indices into `rows`, from 0.
// [[Rcpp::export(rng = false)]]
SEXP cpp_select_rows(SEXP rows, SEXP weights, SEXP labelled_rows, SEXP model,
                     int size, SEXP control);

// `design` is NULL for the limit; otherwise there is one n and one penalty.
// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_risk(SEXP problem, SEXP row_counts, SEXP penalties,
                      SEXP design, SEXP control);

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_learning_curve(SEXP model, SEXP sample, SEXP row_counts,
                                SEXP control);

// a b', at the speed of the kernels whatever BLAS R has.
// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_tcrossprod(SEXP a, SEXP b, SEXP control);

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_eigenvalues(SEXP a, SEXP control);

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_psd_factor(SEXP a, SEXP control);

// A tangent vector, its retraction and a Riemannian gradient, for the tests.
// [[Rcpp::export(rng = false)]]
SEXP cpp_evaluate_manifold(bool has_unit_diagonal, SEXP x, SEXP direction,
                           SEXP gradient, SEXP control);

// Each task's row count, or NA for a task that R must convert or refuse.
// [[Rcpp::export(rng = false)]]
SEXP cpp_count_valid_rows(SEXP tasks, int column_count, SEXP column_names);

// list(X, y) for each validated task, with a copy of y and the same X.
// [[Rcpp::export(rng = false)]]
SEXP cpp_isolate_tasks(SEXP tasks);

// Has any validated task's X an attribute besides its dimensions and their
// names?
// [[Rcpp::export(rng = false)]]
bool cpp_has_extra_attributes(SEXP tasks);

// For a vector of integers, doubles or strings without NA: list(each element's
// index among the distinct values, the first element with each value). One text
// in two encodings counts as two values.
// [[Rcpp::export(rng = false)]]
SEXP cpp_index_values(SEXP x);

// A number per string, which ASCII case, whitespace and final periods do not
// change.
// [[Rcpp::export(rng = false)]]
SEXP cpp_hash_ids(SEXP ids);

// The indices of the strings that have only ASCII whitespace.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_blanks(SEXP text);

// A double matrix of ones, if `has_intercept`, and the numeric `columns`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_bind_columns(SEXP columns, int row_count, bool has_intercept);

// A copy of a vector without attributes, which is faster than R's if it is
// large.
// [[Rcpp::export(rng = false)]]
SEXP cpp_copy_doubles(SEXP x);

// Are the parts of `code` only names, scalars and calls, without attributes or
// function definitions?
// [[Rcpp::export(rng = false)]]
bool cpp_is_plain_code(SEXP code);

// Is every number finite, and within the limit on magnitudes?
// [[Rcpp::export(rng = false)]]
bool cpp_is_in_range(SEXP x);

// For each column of validated tasks, its one value, or NA if it has several.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_constants(SEXP tasks);

// [[Rcpp::export(rng = false)]]
SEXP cpp_get_limits();

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_list_instruction_sets();

// [[Rcpp::export(rng = false)]]
double cpp_get_product_flops();

#endif
