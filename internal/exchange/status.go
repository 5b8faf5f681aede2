package exchange

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// RefuseAs is Refuse for a policy whose status the configuration chooses.
func (x *Exchange) RefuseAs(status int, reason Reason) Verdict {
	facts := reasons[reason]
	if status == facts.status {
		return x.Refuse(reason, nil)
	}
	x.Note(reason, nil)
	title := cmp.Or(http.StatusText(status), http.StatusText(facts.status))
	// Marshal cannot fail on strings and a number.
	body, _ := json.Marshal(problem{Title: title, Status: status, Detail: facts.detail, Reason: facts.name, RequestID: string(x.ID())})
	x.Reply(status, append(body, '\n'))
	x.Response.Header.Add("Content-Type", []byte("application/problem+json"))
	x.Response.Header.Add("Proxy-Status", []byte("tandem; error="+facts.proxyError))
	return Replied
}
