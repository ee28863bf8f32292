#pragma once

#include "ops/backlot/batch/results.hpp"

/// Sending rows to the server, so that none is made twice.
namespace backlot::client {

/// Uploads the rows' files and makes one batch of them. Throws a Failure that names each row that the server refuses.
void order_rows(const Sheet& sheet, const std::vector<RowState*>& rows, Ledger& ledger, PatientClient& server);

/// Sends again each order whose answer an earlier run did not live to note. Its key gives the batch that it had.
void settle_orders(Ledger& ledger, PatientClient& server);

/// How many of a batch's requests have not ended.
int unfinished_in(PatientClient& server, const std::string& batch);

}  // namespace backlot::client
