#include "models/scaling/regression.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <cmath>

#include "models/distributions.hpp"

namespace culprit::models {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Below this, the terms are so nearly dependent that their coefficients are rounding error.
constexpr double least_pivot = 1e-11;
/// A prediction's interval misses one time in 20.
constexpr double prediction_miss = 0.05;
/// The same interval, in standard errors, where the error is known and not estimated.
constexpr double known_error_width = 2;

double value_of(const Term& term, const Point& point) {
  double product = 1;
  for (std::size_t i = 0; i < point.size(); ++i) product *= term[i].at(point[i]);
  return product;
}

VectorXd row_of(const std::vector<Term>& terms, const Point& point) {
  VectorXd row = VectorXd::Ones(std::ssize(terms) + 1);
  for (Eigen::Index i = 1; i < row.size(); ++i) row[i] = value_of(terms[i - 1], point);
  return row;
}

/// The weighted problem, with each column scaled to length 1, since terms differ by many powers of ten.
struct Problem {
  Problem(const std::vector<Sample>& samples, const std::vector<Term>& terms)
      : rows(std::ssize(samples), std::ssize(terms) + 1), values(rows.rows()) {
    for (Eigen::Index i = 0; const Sample& sample : samples) {
      rows.row(i) = row_of(terms, sample.at) * sample.weight;
      values[i++] = sample.value * sample.weight;
    }
    scales = rows.colwise().norm().cwiseInverse();
    rows = rows * scales.asDiagonal();
    const Eigen::LDLT<MatrixXd> normal(MatrixXd(rows.transpose().lazyProduct(rows)));
    is_solved = rows.allFinite() && normal.vectorD().minCoeff() > least_pivot;
    inverse = normal.solve(MatrixXd::Identity(rows.cols(), rows.cols()));
    solution = inverse.lazyProduct(VectorXd(rows.transpose().lazyProduct(values)));
    residuals = values - rows.lazyProduct(solution);
  }

  [[nodiscard]] double leverage(const VectorXd& row) const { return row.dot(inverse.lazyProduct(row)); }

  MatrixXd rows;
  VectorXd values, scales, solution, residuals;
  MatrixXd inverse;
  bool is_solved = false;
};

}  // namespace

double Factor::at(double value) const {
  const double power = numerator == 0 ? 1 : std::pow(value, 1.0 * numerator / denominator);
  return logarithms == 0 ? power : power * std::pow(std::log2(value), logarithms);
}

double Fit::at(const Point& point) const {
  double sum = coefficients.front();
  for (std::size_t i = 0; i < terms.size(); ++i) sum += coefficients[i + 1] * value_of(terms[i], point);
  return sum;
}

std::string Fit::formula(const std::vector<std::string>& parameters) const {
  std::string text = fmt::format("{:.4g}", coefficients.front());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    text += fmt::format(" {} {:.4g}", coefficients[i + 1] < 0 ? '-' : '+', std::abs(coefficients[i + 1]));
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const auto [numerator, denominator, logarithms] = terms[i][k];
      if (numerator != 0) text += fmt::format(" {} {}", numerator < 0 ? '/' : '*', parameters[k]);
      if (denominator > 1) text += fmt::format("^({}/{})", std::abs(numerator), denominator);
      if (denominator == 1 && std::abs(numerator) > 1) text += fmt::format("^{}", std::abs(numerator));
      if (logarithms > 0) text += fmt::format(" * log2({}){}", parameters[k], logarithms > 1 ? "^2" : "");
    }
  }
  return text;
}

Fit regress(const std::vector<Sample>& samples, std::vector<Term> terms) {
  const Problem problem(samples, terms);
  Fit fit{std::move(terms)};
  const VectorXd coefficients = problem.solution.cwiseProduct(problem.scales);
  fit.coefficients.assign(coefficients.begin(), coefficients.end());
  if (!problem.is_solved || problem.rows.rows() <= problem.rows.cols()) return fit;
  double squares = 0;
  for (Eigen::Index i = 0; i < problem.rows.rows(); ++i)
    squares += std::pow(problem.residuals[i] / std::max(1 - problem.leverage(problem.rows.row(i)), 1e-6), 2);
  fit.error = std::sqrt(squares / static_cast<double>(samples.size()));
  return fit;
}

double prediction_width(const std::vector<Sample>& samples, const Fit& fit, const Point& point, double least_error) {
  const Problem problem(samples, fit.terms);
  const auto freedom = static_cast<double>(problem.rows.rows() - problem.rows.cols());
  const double scatter = freedom > 0 ? problem.residuals.norm() / std::sqrt(freedom) : 0;
  // The weights make errors shares of the value, down to the floor that small values have.
  const double size = std::max(std::abs(fit.at(point)), 1 / std::ranges::max(samples, {}, &Sample::weight).weight);
  const double spread =
      std::sqrt(problem.leverage(row_of(fit.terms, point).cwiseProduct(problem.scales)) + size * size);
  return std::max(student_width(freedom, prediction_miss) * scatter, known_error_width * least_error) * spread;
}

}  // namespace culprit::models
