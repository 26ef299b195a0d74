// Empirical-Bayes shrinkage of the entries of a covariance estimate.
#ifndef METARIDGE_ESTIMATORS_STACKING_SHRINKAGE_H
#define METARIDGE_ESTIMATORS_STACKING_SHRINKAGE_H

#include "estimators/stacking/column_partition.h"

namespace metaridge {

// Posterior means, given errors of the variances `error_variance`, under a
// prior that is estimated from all the entries. A block of `partition` is
// shrunk as one. The prior is symmetric, unless one sign prevails among 32 or
// more columns that are `signed_mask` (1, else 0).
Matrix shrink_covariance_entries(const Matrix& estimate,
                                 const Matrix& error_variance,
                                 const ColumnPartition& partition,
                                 const Vector& signed_mask);

}  // namespace metaridge

#endif
