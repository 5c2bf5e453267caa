#include "training/loss_curve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "attend/core/error.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

/// The least of 1, 2 and 5 times a power of ten that covers `range` in at most eight ticks.
double tick_spacing(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * 8 >= range) return factor * power;
  }
  return 10 * power;
}

std::string svg_text(double x, double y, const char* anchor, const std::string& text,
                     const char* colour = "#333") {
  return concat("<text x='", x, "' y='", y, "' text-anchor='", anchor, "' fill='", colour, "'>", text,
                "</text>\n");
}

std::string svg_path(const std::string& moves, const char* colour, double width = 1) {
  return concat("<path d='M", moves, "' fill='none' stroke='", colour, "' stroke-width='", width,
                "' stroke-linecap='round' stroke-linejoin='round'/>\n");
}

}  // namespace

std::string loss_curve(std::span<const double> losses) {
  constexpr double left = 70, right = 770, top = 50, bottom = 400;
  constexpr Index most_points = 2000;  // keeps the file of a long run small
  const Index steps = std::ssize(losses);
  const double highest = std::max(*std::max_element(losses.begin(), losses.end()), 1e-3);
  const double loss_tick = tick_spacing(highest);
  const auto loss_ticks = static_cast<int>(std::ceil(highest / loss_tick));
  const auto x = [&](Index step) {
    return std::lerp(left, right, static_cast<double>(step) / static_cast<double>(steps));
  };
  const auto y = [&](double loss) { return std::lerp(bottom, top, loss / (loss_ticks * loss_tick)); };

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='450' viewBox='0 0 800 450' "
      "font-family='sans-serif' font-size='14'>\n<rect width='800' height='450' fill='white'/>\n";
  for (int tick = 0; tick <= loss_ticks; ++tick) {
    const double loss = tick * loss_tick;
    svg += svg_path(concat(left, ' ', y(loss), 'H', right), tick == 0 ? "#333" : "#e4e4e4");
    svg += svg_text(left - 8, y(loss) + 5, "end", concat(loss));
  }
  const auto step_tick = static_cast<Index>(std::max(1.0, tick_spacing(static_cast<double>(steps))));
  for (Index step = 0; step <= steps; step += step_tick) {
    svg += svg_path(concat(x(step), ' ', bottom, "v5"), "#333");
    svg += svg_text(x(step), bottom + 21, "middle", concat(step));
  }

  // Each point is the mean of up to `window` steps that end at it.
  const Index stride = (steps + most_points - 1) / most_points;
  const auto curve = [&](Index window) {
    std::string points;
    for (Index step = (steps - 1) % stride + 1; step <= steps; step += stride) {
      const Index count = std::min(window, step);
      const double sum = std::accumulate(losses.begin() + (step - count), losses.begin() + step, 0.0);
      points += concat(fixed(x(step), 1), ',', fixed(y(sum / static_cast<double>(count)), 1), ' ');
    }
    return points + "h0";  // so that a single point shows
  };
  const Index window = std::max<Index>(2, steps / 25);
  svg += svg_path(curve(1), "#8fb4d9") + svg_path(curve(window), "#14508c", 2.5);
  svg += svg_text(left, 30, "start", "Training loss");
  svg += svg_text(right - 170, 30, "end", "each step", "#5f8fc0");
  svg += svg_text(right, 30, "end", concat("mean of ", window, " steps"), "#14508c");
  return svg + svg_text((left + right) / 2, bottom + 42, "middle", "step") + "</svg>\n";
}

}  // namespace attend::cli
