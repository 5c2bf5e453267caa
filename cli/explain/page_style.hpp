#pragma once

#include <string_view>

namespace attend::cli {

inline constexpr std::string_view page_style = R"css(
body { margin: 0 auto; max-width: 1240px; padding: 24px; color: #1c2330; background: #f5f6f8;
       font: 15px/1.45 system-ui, sans-serif }
h1 { margin: 0 0 8px; font-size: 28px; overflow-wrap: anywhere }
h2 { margin: 0 0 12px; font-size: 15px }
p { margin: 10px 0 0; color: #5a6475; font-size: 13px; overflow-wrap: anywhere }
label { float: right }
main { display: grid; grid-template-columns: minmax(0, 1.1fr) minmax(0, 1fr); gap: 16px; margin-top: 16px;
       align-items: start }
@media (max-width: 800px) { main { grid-template-columns: minmax(0, 1fr) } label { float: none; display: block } }
section { padding: 16px; background: #fff; border: 1px solid #dde1e8; border-radius: 8px }
button { padding: 0; border: 0; background: none; color: inherit; font: inherit; cursor: pointer }
button.chosen { outline: 2px solid #e8710a }
#reading { grid-column: 1 / -1 }
#tokens { display: flex; flex-wrap: wrap; gap: 3px; max-height: 40vh; padding: 2px; overflow-y: auto }
#tokens button { padding: 1px 4px; min-width: 12px; border-radius: 4px }
#tokens .special { color: #717b8c; font-style: italic }
#grid { display: grid; gap: 4px; align-items: center; color: #5a6475; font-size: 11px; text-align: center }
#grid canvas { display: block; width: 100%; box-shadow: 0 0 0 1px #dde1e8; image-rendering: pixelated }
#map { display: block; width: 100%; cursor: crosshair }
#largest { margin-top: 12px }
.bars { display: grid; grid-template-columns: fit-content(45%) 1fr 4.5em; gap: 3px 12px; align-items: center;
        max-width: 520px; font-size: 13px; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
.bars > :nth-child(3n) { text-align: right }
.bars i { display: block; height: 8px; border-radius: 4px; background: #e3e7ee }
.bars i i { background: #1a56b8 }
)css";

}  // namespace attend::cli
