// All that is done to a queue, as scripts that Redis runs atomically. docs/redis.md has the layout, which is version 1.
#pragma once

#include <string_view>

namespace anear::detail::redis::scripts {

/// Stands before each of the others. A job is named by its rank, from 0 for critical, and its entry's id.
inline constexpr std::string_view prelude = R"lua(
local call = redis.call
local prefix = KEYS[1]:sub(1, -#'version' - 1)
-- Lua turns a number into text with printf, which costs as much as a command.
local digits = {[0] = '0', '1', '2', '3'}
local function jobs(rank) return prefix .. 'jobs:' .. (digits[rank] or rank) end

local version = call('GET', KEYS[1])
if not version then
  call('SET', KEYS[1], '1')
elseif version ~= '1' then
  return redis.error_reply('LAYOUT the queue has version ' .. version .. ', and this anear reads 1: upgrade it, or name another queue')
end

local function now()
  local time = call('TIME')
  return time[1] * 1000000 + time[2]
end

-- Gives how many were there.
local function remove(rank, ids)
  local names = {}
  for at, id in ipairs(ids) do names[at] = rank .. ':' .. id end
  call('XACK', jobs(rank), 'servers', unpack(ids))
  call('HDEL', prefix .. 'payloads', unpack(names))
  return call('XDEL', jobs(rank), unpack(ids))
end

-- Each result is a job, a code and a body. A key that is no stream costs its own producer alone.
local function tell(producer, results, ttl)
  local key = prefix .. 'results:' .. producer
  for _, result in ipairs(results) do
    local id = redis.pcall('XADD', key, '*', 'job', result[1], 'code', result[2], 'body', result[3])
    if type(id) ~= 'string' then return assert(id.err:find('WRONGTYPE'), id.err) end
  end
  call('PEXPIRE', key, ttl)
end

-- Its id, its server, how long that has been silent, and its deliveries. Or nil.
local function hold_on(rank, id) return call('XPENDING', jobs(rank), 'servers', id, id, 1)[1] end

local function is_held_by(server, rank, id) return (hold_on(rank, id) or {})[2] == server end

-- A server's name ends in its lease.
local function lease_of(server) return tonumber(server:match(':(%d+)$')) or 0 end

-- Since when renewals have come with no gap of half a lease up to that time, or nil.
local function steady_since(time, lease)
  local since, last = (call('GET', prefix .. 'pulse') or ''):match('(%d+) (%d+)')
  return since and time - last < 500 * lease and tonumber(since) or nil
end

local function has_lapsed(hold) return hold[3] >= lease_of(hold[2]) end
)lua";

inline constexpr std::string_view open = R"lua(
for rank = 0, 3 do
  -- It asks first, since a Redis that is full refuses any attempt to make one.
  if redis.pcall('XPENDING', jobs(rank), 'servers').err then call('XGROUP', 'CREATE', jobs(rank), 'servers', '0', 'MKSTREAM') end
end
return 0
)lua";

/// Gives the entry's id, or the depth if that has reached the bound or Redis is full. `left` is in microseconds, and
/// empty for no deadline.
inline constexpr std::string_view submit = R"lua(
local rank, bound, producer, job, left, handler, payload = unpack(ARGV)
local depth = 0
for other = 0, 3 do depth = depth + call('XLEN', jobs(other)) end
if depth >= tonumber(bound) then return depth end
local deadline = left ~= '' and string.format('%.0f', now() + left) or ''
-- A large payload is kept apart, or each look at its entry would copy it.
local inline = #payload <= 4096 and {'payload', payload} or {}
local id = redis.pcall('XADD', jobs(rank), '*', 'producer', producer, 'job', job, 'deadline', deadline,
                       'handler', handler, unpack(inline))
if id.err then return id.err:find('OOM') and depth or id end
if #inline == 0 then call('HSET', prefix .. 'payloads', rank .. ':' .. id, payload) end
return id
)lua";

/// For pairs of a rank and an id: removes each that no live server holds, and gives 1 for those.
inline constexpr std::string_view withdraw = R"lua(
local removed = {}
for at = 1, #ARGV, 2 do
  local rank, id = ARGV[at], ARGV[at + 1]
  local hold = hold_on(rank, id)
  removed[#removed + 1] = (not hold or has_lapsed(hold)) and remove(rank, {id}) or 0
end
return removed
)lua";

/// For the same: gives 1 for each that is gone.
inline constexpr std::string_view audit = R"lua(
local gone = {}
for at = 1, #ARGV, 2 do gone[#gone + 1] = 1 - #call('XRANGE', jobs(ARGV[at]), ARGV[at + 1], ARGV[at + 1]) end
return gone
)lua";

/// Gives up to `room` jobs, and if there are fewer, the id after which to wait in each stream.
///
/// `review` says what else to take. From 1: jobs that were returned. From 2: those of dead servers. A job that may have
/// killed its server has its last delivery apart from any other that may have, so that only the guilty are buried. Only
/// 3 allows that, and the server then asks for no more than 1 until it has ended.
inline constexpr std::string_view pull = R"lua(
local server, room, review = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local lease, most_deliveries, ttl = lease_of(server), tonumber(ARGV[4]), ARGV[5]
local taken, is_empty, time = {}, {}, nil

-- After an outage or a stall every lease looks spent, until its server has had the time to renew it.
local function trusts_leases()
  local moment = now()
  return moment - (steady_since(moment, lease) or moment) >= 1000 * lease
end

local function read(rank, entry)
  -- Made at its full size, since growing it is slow.
  local job = {producer = false, job = false, deadline = false, handler = false, payload = false}
  for at = 1, #entry[2], 2 do job[entry[2][at]] = entry[2][at + 1] end
  job.payload = job.payload or call('HGET', prefix .. 'payloads', rank .. ':' .. entry[1])
  return job
end

local function bury(rank, entry, cause)
  local job, fields = read(rank, entry), {}
  for name, value in pairs(job) do
    if value then table.insert(fields, name); table.insert(fields, value) end
  end
  remove(rank, {entry[1]})
  call('XADD', prefix .. 'dead', 'MAXLEN', '~', 1000, '*', 'cause', cause, 'rank', rank, unpack(fields))
  call('EXPIRE', prefix .. 'dead', 7 * 24 * 3600)
  if job.producer and job.job then tell(job.producer, {{job.job, 7109, cause}}, ttl) end
end

local function take(rank, entry, delivery)
  local job = read(rank, entry)
  local deadline = tonumber(job.deadline)
  if not (job.producer and job.job and job.handler and job.payload and (deadline or job.deadline == '')) then
    return bury(rank, entry, 'the job lacks a field')
  end
  time = time or deadline and now()
  taken[#taken + 1] = {rank, entry[1], job.producer, job.job, job.handler, job.payload, delivery, deadline and deadline - time or ''}
end

local function claim(rank, pending)
  local id, delivery = pending[1], pending[4] + 1
  local is_last = delivery > 1 and delivery == most_deliveries
  local entry = call('XRANGE', jobs(rank), id, id)[1]
  if not entry then return remove(rank, {id}) end
  if delivery > most_deliveries then
    return bury(rank, entry, 'the job lost its server ' .. pending[4] .. ' times, and is now in the dead letters')
  end
  if delivery > 1 and review < (is_last and 3 or 2) then return end
  call('XCLAIM', jobs(rank), 'servers', server, 0, id, 'RETRYCOUNT', delivery, 'JUSTID')
  take(rank, entry, delivery)
  if delivery > 1 then review = is_last and 1 or 2 end
end

local function claim_all(rank, ...)
  for _, pending in ipairs(call('XPENDING', jobs(rank), 'servers', ...)) do
    -- It asks after the look, since Redis may stall in the middle of this script.
    if #taken < room and has_lapsed(pending) and (pending[2] == 'returned' or trusts_leases()) then claim(rank, pending) end
  end
end

for rank = 0, 3 do
  if review >= 1 then claim_all(rank, '-', '+', room, 'returned') end
  if review >= 2 then
    claim_all(rank, 'IDLE', lease, '-', '+', room + 100)
    for _, other in ipairs(call('XINFO', 'CONSUMERS', jobs(rank), 'servers')) do
      if other[4] == 0 and other[6] > 10 * lease then call('XGROUP', 'DELCONSUMER', jobs(rank), 'servers', other[2]) end
    end
  end
  is_empty[rank] = #taken < room and call('XLEN', jobs(rank)) == 0
  while #taken < room and not is_empty[rank] do
    local wanted = room - #taken
    local streams = call('XREADGROUP', 'GROUP', 'servers', server, 'COUNT', wanted, 'STREAMS', jobs(rank), '>')
    local entries = streams and streams[1][2] or {}
    for _, entry in ipairs(entries) do take(rank, entry, 1) end
    if #entries < wanted then break end
  end
end

local last_ids = {}
for rank = 0, #taken < room and 3 or -1 do
  local last = not is_empty[rank] and call('XREVRANGE', jobs(rank), '+', '-', 'COUNT', 1)[1]
  last_ids[rank + 1] = last and last[1] or '0-0'
end
return {taken, last_ids}
)lua";

/// For groups of a rank, an id, a producer, a job, a code and a body. A job that ran twice may get two results, and its
/// producer drops the second. The code `return` gives it back instead, and the body is then the number of its
/// deliveries.
inline constexpr std::string_view finish = R"lua(
local server, ttl = ARGV[1], ARGV[2]
local ended, results = {}, {}
for at = 3, #ARGV, 6 do
  local rank, id, producer, job, code, body = unpack(ARGV, at, at + 5)
  if code ~= 'return' then
    ended[rank], results[producer] = ended[rank] or {}, results[producer] or {}
    table.insert(ended[rank], id)
    table.insert(results[producer], {job, code, body})
  elseif is_held_by(server, rank, id) then
    call('XCLAIM', jobs(rank), 'servers', 'returned', 0, id, 'RETRYCOUNT', body, 'JUSTID')
  end
end
-- Removals go first: a Redis that is full lets a script add once it has written.
local removed = 0
for rank, ids in pairs(ended) do removed = removed + remove(rank, ids) end
if removed == 0 then return 0 end -- such as a batch that is sent again
for producer, own in pairs(results) do tell(producer, own, ttl) end
return 0
)lua";

/// For pairs of a rank and an id: starts the lease anew, unless another server has claimed the job.
inline constexpr std::string_view renew = R"lua(
local time, lease = now(), lease_of(ARGV[1])
local pulse = string.format('%.0f %.0f', steady_since(time, lease) or time, time)
call('DEL', prefix .. 'pulse')  -- a Redis that is full lets a script write once it has
call('SET', prefix .. 'pulse', pulse, 'PX', lease)
for at = 2, #ARGV, 2 do
  local rank, id = ARGV[at], ARGV[at + 1]
  if is_held_by(ARGV[1], rank, id) then call('XCLAIM', jobs(rank), 'servers', ARGV[1], 0, id, 'JUSTID') end
end
return 0
)lua";

}  // namespace anear::detail::redis::scripts
