#!lua flags=allow-oom
-- Uses: batches, cancelling, spending.
-- Cancels, retries or deletes a batch. Its videos stay. While it answers `more`, it is to be called again.

local batch = own_batch(args.batch)
if not batch then return verdict('missing') end

if args.change == 'retry' then
  if batch.retried_by == args.nonce then return with_batch('done', batch) end
  if not batch.ended_at then return with_batch('stale', batch) end
  local refusal = batch.succeeded < batch.total and budget_refusal(batch.key)
  if refusal then return refusal end
  batch.retried_by = args.nonce
  if batch.succeeded < batch.total then begin_round(batch) end
  return with_batch('done', batch)
end

if batch.state == 'in_progress' then
  batch.state = 'cancelled'
  save_batch(batch)
end
if is_cancelling(batch) then batch = go_on_cancelling(batch.id) end
if is_cancelling(batch) then return cjson.encode({more = true}) end
if args.change == 'delete' then retire_batch(batch) end
return with_batch('done', batch)
