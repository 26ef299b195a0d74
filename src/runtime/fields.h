// Serialisation and addition of the arguments and results of passes. A value is
// a number, an Eigen matrix or vector, a std::vector of values, or a struct
// that lists its members in METARIDGE_FIELDS.
#ifndef METARIDGE_RUNTIME_FIELDS_H
#define METARIDGE_RUNTIME_FIELDS_H

#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

#define METARIDGE_FIELDS(...)                         \
  auto get_fields() { return std::tie(__VA_ARGS__); } \
  auto get_fields() const { return std::tie(__VA_ARGS__); }

using Payload = std::vector<double>;

template <typename T>
constexpr bool kIsEigen = std::is_base_of_v<Eigen::EigenBase<T>, T>;
template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

template <typename T>
void write_value(const T& value, Payload& out) {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    out.push_back(static_cast<double>(value));
  } else if constexpr (kIsEigen<T>) {
    write_value(value.rows(), out);
    write_value(value.cols(), out);
    out.insert(out.end(), value.data(), value.data() + value.size());
  } else if constexpr (kIsList<T>) {
    write_value(value.size(), out);
    for (const auto& item : value) write_value(item, out);
  } else {
    std::apply([&](const auto&... field) { (write_value(field, out), ...); },
               value.get_fields());
  }
}

class PayloadReader {
 public:
  explicit PayloadReader(const Payload& payload) : payload_(payload) {}

  template <typename T>
  T read_value() {
    T value{};
    if constexpr (std::is_arithmetic_v<T>) {
      value = static_cast<T>(*consume_entries(1));
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(read_value<int>());
    } else if constexpr (kIsEigen<T>) {
      const auto rows = read_value<Index>();
      const auto cols = read_value<Index>();
      value =
          Eigen::Map<const Matrix>(consume_entries(rows * cols), rows, cols);
    } else if constexpr (kIsList<T>) {
      for (auto count = read_value<Index>(); count > 0; --count) {
        value.push_back(read_value<typename T::value_type>());
      }
    } else {
      std::apply(
          [this](auto&... field) {
            ((field = this->read_value<std::decay_t<decltype(field)>>()), ...);
          },
          value.get_fields());
    }
    return value;
  }
  bool is_at_end() const { return offset_ == payload_.size(); }

 private:
  const double* consume_entries(std::size_t count) {
    if (count > payload_.size() - offset_)
      throw std::length_error("The payload of a pass is truncated.");
    offset_ += count;
    return payload_.data() + (offset_ - count);
  }

  const Payload& payload_;
  std::size_t offset_ = 0;
};

// A result with one entry per task or shard. Adding concatenates, in shard
// order.
struct Gathered {
  std::vector<double> values;
  METARIDGE_FIELDS(values)
};

inline void add_value(Gathered& total, const Gathered& part) {
  total.values.insert(total.values.end(), part.values.begin(),
                      part.values.end());
}

// `total` and `part` have the same shapes.
template <typename T>
void add_value(T& total, const T& part) {
  if constexpr (std::is_arithmetic_v<T>) {
    total += part;
  } else if constexpr (kIsEigen<T>) {
    if (total.size() != part.size())
      throw std::length_error("The results of a pass differ in shape.");
    total += part;
  } else if constexpr (kIsList<T>) {
    for (std::size_t i = 0; i < total.size(); ++i)
      add_value(total[i], part.at(i));
  } else {
    std::apply(
        [&](auto&... sums) {
          std::apply(
              [&](const auto&... terms) { (add_value(sums, terms), ...); },
              part.get_fields());
        },
        total.get_fields());
  }
}

template <typename T>
Index count_entries(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return 1;
  } else if constexpr (kIsEigen<T>) {
    return value.size();
  } else if constexpr (kIsList<T>) {
    return value.empty()
               ? 0
               : static_cast<Index>(value.size()) * count_entries(value[0]);
  } else {
    return std::apply(
        [](const auto&... field) {
          return (Index{0} + ... + count_entries(field));
        },
        value.get_fields());
  }
}

// The result of a pass or a loop that sums nothing.
struct NoResult {
  static std::tuple<> get_fields() { return {}; }
};

}  // namespace metaridge

#endif
