-- watermark: how far each source is complete. It is the earliest of the source's parts, and it never
-- passes a window with a failed page or a record that does not parse.
-- Grain: one row per source whose first load is complete.
--   last_successful_window_end: Every change that the source announced up to this time is stored and parsed.
select source, last_successful_window_end
from sync_status
where last_successful_window_end is not null
