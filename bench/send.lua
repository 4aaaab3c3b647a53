-- Blocking sends for wrk. Each has a new messageId, and each answer must be a completed task.
local count, run = 0, nil
wrong = 0
local threads = {}

function setup(thread) table.insert(threads, thread) end

function init(args) run = args[1] end

function request()
  count = count + 1
  local body = '{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"' .. run .. count ..
    '","role":"ROLE_USER","parts":[{"text":"' .. string.rep("a", 100) .. '"}]}}}'
  return wrk.format("POST", nil, nil, body)
end

function response(status, _, body)
  if status ~= 200 or not body:find("TASK_STATE_COMPLETED", 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"checked":%d,"micros":%d,"p50":%f,"p99":%f,"wrong":%d}\n', summary.requests, summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout))
end
