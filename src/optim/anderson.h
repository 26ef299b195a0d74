// Anderson acceleration: the affine combination of recent iterates whose
// residual is least.
#ifndef METARIDGE_OPTIM_ANDERSON_H
#define METARIDGE_OPTIM_ANDERSON_H

#include "linalg/dense.h"

namespace metaridge {

class Anderson {
 public:
  explicit Anderson(Index depth) : gram_(depth, depth) {}

  void clear_history() { entry_count_ = 0; }
  Index get_size() const { return std::min(entry_count_, gram_.rows()); }
  // `weighted` is the residual times the metric that measures it. The oldest
  // entry is overwritten once there are `depth`.
  void add_entry(const Matrix& iterate, const Matrix& residual,
                 const Matrix& weighted);
  // Overwrites `iterate`, which has the shape of those pushed.
  void combine_iterates(Matrix& iterate) const;

 private:
  Matrix iterates_;
  Matrix residuals_;
  Matrix gram_;
  Index entry_count_ = 0;
};

}  // namespace metaridge

#endif
