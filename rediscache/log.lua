-- The log, layout 1: one stream whose entry IDs are <epoch>-<seq>. docs/formats.md describes it.
--
--   KEYS[1], ARGV = retain, 'append', scope...    returns {epoch, head}
--   KEYS[1], ARGV = retain, 'read', epoch, seq    returns {epoch, head, from, last, scope...}
--
-- There is no shebang line on purpose: with one, a server that is out of memory refuses the whole script.

local key, retain, operation = KEYS[1], ARGV[1], ARGV[2]

-- A read returns a few entries itself, and names the last entry of a page of about these limits.
local own_entries, page_entries, page_bytes = 32, 10000, 2 * 1024 * 1024

-- call is redis.call with the command's name in its errors, which some servers leave out.
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == 'table' and reply.err then
    error(reply.err .. ' (the log ran ' .. command .. ')', 0)
  end
  return reply
end

-- Left to itself, Lua prints large numbers with an exponent.
local function text(number)
  return string.format('%.0f', number)
end

local function id(epoch, seq)
  return epoch .. '-' .. text(seq)
end

local function position(entry_id)
  local epoch, seq = string.match(entry_id, '(%d+)-(%d+)')
  return epoch, tonumber(seq)
end

local function info(section)
  local reply = redis.pcall('INFO', section)
  if type(reply) ~= 'string' then
    error(reply.err .. ' (the log runs INFO in a script to notice lost writes, which Redis Cloud and Redis Software do not allow)', 0)
  end
  return reply
end

-- server returns run_id, which a restart changes, and master_replid, which a promotion changes. Either may have lost
-- writes. The third result says whether the present master_replid came from a promotion.
local function server()
  local replication = info('replication')
  local run, history = string.match(info('server'), 'run_id:(%x+)'), string.match(replication, 'master_replid:(%x+)')
  if not run or not history then
    error('ERR the log needs run_id and master_replid from INFO to notice lost writes', 0)
  end
  return run, history, not string.match(replication, 'master_replid2:0+%s')
end

-- time_as_replica returns a text that changes when this server has been a replica: how many bytes it has received
-- from masters, and how often it was told to follow one. It returns nil before Redis 7, which does not count the bytes.
local function time_as_replica()
  local received = string.match(info('stats'), 'total_net_repl_input_bytes:(%d+)')
  local commands, orders = info('commandstats'), 0
  for _, name in ipairs({'replicaof', 'slaveof'}) do
    orders = orders + (string.match(commands, 'cmdstat_' .. name .. ':calls=(%d+)') or 0)
  end
  return received and received .. ':' .. text(orders)
end

-- The seal says which server has held an epoch from its start. It is the name of a consumer group, so that it
-- is part of the stream's key and cannot be evicted, restored or moved without it.
local function seal(epoch, run, history)
  return epoch .. ':' .. run .. ':' .. history
end

-- The name of the seal's one consumer records time_as_replica.
local function add_seal(name)
  call('XGROUP', 'CREATE', key, name, '$')
  call('XGROUP', 'CREATECONSUMER', key, name, time_as_replica() or 'unknown')
end

-- A master also takes a new master_replid, with no loss, when a backup or its first replica connects and when its
-- replication backlog expires. is_sealed renews the seal if the same process has been a master all the while.
local function is_sealed(epoch)
  local run, history, promoted = server()
  local name, same_process = seal(epoch, run, history), seal(epoch, run, '')
  local previous
  for _, group in ipairs(call('XINFO', 'GROUPS', key)) do
    if group[2] == name then
      return true
    elseif string.sub(group[2], 1, #same_process) == same_process then
      previous = group[2]
    end
  end
  local consumer = previous and not promoted and call('XINFO', 'CONSUMERS', key, previous)[1]
  if not consumer or consumer[2] ~= time_as_replica() then
    return false
  end
  call('XGROUP', 'DESTROY', key, previous)
  add_seal(name)
  return true
end

-- An epoch is the time in microseconds. Read as a stream's milliseconds that is far in the future, so
-- XADD * keeps the epoch and adds one to the sequence number, whoever sends it.
local function start_epoch()
  local now = call('TIME')
  local epoch = string.format('%s%06d', now[1], now[2])
  call('UNLINK', key)
  call('XADD', key, id(epoch, 0), 'scope', '')
  add_seal(seal(epoch, server()))
  return epoch, 0
end

-- open returns the epoch and the head. Its first write, XTRIM or UNLINK, needs no memory, and after such a write
-- a full server lets a script finish. A server that takes no writes (a replica, a master that has lost its
-- min-replicas-to-write) fails here even for a read: it cannot vouch that there were no touches.
local function open()
  if call('TYPE', key).ok == 'stream' then
    call('XTRIM', key, 'MAXLEN', '~', retain)
    local last = call('XREVRANGE', key, '+', '-', 'COUNT', 1)[1]
    if last then
      local epoch, head = position(last[1])
      if is_sealed(epoch) then
        return epoch, head
      end
    end
  end
  return start_epoch()
end

local function append()
  open()
  local last
  for i = 3, #ARGV do
    last = call('XADD', key, '*', 'scope', ARGV[i])
  end
  local epoch, head = position(last)
  return {epoch, text(head)}
end

-- page_end returns where a page should end that has reached seq. No command tells the size of a range, so it is
-- estimated from a sample. The step is a prime, so that it does not fall in with a pattern among the scopes.
local function page_end(epoch, seq, head)
  local step, bytes, limit = 127, 0, math.min(head, seq + page_entries)
  while seq < limit do
    local sample = call('XRANGE', key, id(epoch, seq + 1), '+', 'COUNT', 1)[1]
    bytes = bytes + step * #sample[2][2]
    if bytes > page_bytes then
      break
    end
    seq = math.min(seq + step, limit)
  end
  return seq
end

local function read()
  local epoch, head = open()
  local after = ARGV[3] == epoch and tonumber(ARGV[4]) or 0
  if after == head then
    return {epoch, text(head), text(head), text(head)}
  end
  local entries = call('XRANGE', key, id(epoch, math.min(after, head) + 1), '+', 'COUNT', own_entries)
  if #entries > 0 then
    local _, first = position(entries[1][1])
    local _, last = position(entries[#entries][1])
    if last - first + 1 == #entries then
      local page = {epoch, text(head), text(first - 1), text(page_end(epoch, last, head))}
      for i, entry in ipairs(entries) do
        page[i + 4] = entry[2][2]
      end
      return page
    end
  end
  -- A reader that is past the head, or a hole, proves that someone edited the stream or put back an older copy.
  epoch = start_epoch()
  return {epoch, '0', '0', '0'}
end

-- Errors are returned and not raised, so that on every server they start with their code, which clients act on.
local ok, reply = pcall(operation == 'append' and append or read)
return ok and reply or redis.error_reply(reply)
