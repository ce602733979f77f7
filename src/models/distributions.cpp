// The only file that includes Boost.Math.

#include "models/distributions.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/gamma.hpp>

namespace culprit::models {
namespace {

namespace policies = boost::math::policies;

/// The tails that would overflow are 0 or 1 anyway.
using Lenient = policies::policy<policies::promote_double<false>, policies::overflow_error<policies::ignore_error>,
                                 policies::evaluation_error<policies::ignore_error>>;

}  // namespace

double chi_squared_tail(double value, double freedom) {
  return freedom > 0 && value > 0 ? boost::math::gamma_q(freedom / 2, value / 2, Lenient()) : 1;
}

double student_width(double freedom, double miss) {
  return quantile(boost::math::students_t_distribution<double, Lenient>(std::max(freedom, 1.0)), 1 - miss / 2);
}

double gamma_below(double value, double mean, double variance) {
  return value > 0 ? boost::math::gamma_p(mean * mean / variance, value * mean / variance, Lenient()) : 0;
}

Moments moments_of(std::span<const double> values) {
  Moments moments{static_cast<double>(values.size())};
  for (const double value : values) moments.mean += value / moments.count;
  for (const double value : values)
    moments.variance += std::pow(value - moments.mean, 2) / std::max(moments.count - 1, 1.0);
  return moments;
}

}  // namespace culprit::models
