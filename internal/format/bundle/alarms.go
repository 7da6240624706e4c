package bundle

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"

	"github.com/google/uuid"

	"github.com/terrace/terrace/internal/stack"
)

// alarmsFromState returns an alarm in the forms that the REST API and the GraphQL API give.
func alarmsFromState(r stack.Resource) (rest, graph record) {
	from := record(r.Attributes)
	rest = maps.Clone(from)
	graph = record{
		"id": from["id"], "displayName": from["display_name"], "cloudResourceId": from["cloud_resource_id"],
		"comparisonOperator": from["comparison_operator"], "threshold": from["threshold"], "period": from["period"],
	}
	var minutes int
	if json.Unmarshal(from["period_minutes"], &minutes) == nil {
		graph["period"] = raw(minutes * 60)
	}
	var metrics []record
	rest["metric"] = nil
	if json.Unmarshal(from["metric"], &metrics) == nil && len(metrics) > 0 && metrics[0] != nil {
		var byName map[string]string
		_ = json.Unmarshal(metrics[0]["dimensions"], &byName) // a metric may have none
		dimensions := []record{}
		for _, name := range keys(byName) {
			dimensions = append(dimensions, record{"name": raw(name), "value": raw(byName[name])})
		}
		metrics[0]["dimensions"] = raw(dimensions)
		rest["metric"], graph["metric"] = raw(metrics[0]), raw(metrics[0])
	}
	return rest, graph
}

// rootField finds the first field that a GraphQL operation selects.
var rootField = regexp.MustCompile(`^[^{]*\{\s*(\w+)`)

// graphQL serves the alarm operations. Alarms are only recorded: Terrace does no monitoring.
func (a *api) graphQL(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables struct {
			ID    string
			Input record
		}
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || !rootField.MatchString(request.Query) {
		fail(w, http.StatusBadRequest, "the body is not a GraphQL request")
		return
	}
	field, id := rootField.FindStringSubmatch(request.Query)[1], request.Variables.ID
	give := func(result record) { answer(w, http.StatusOK, record{"data": raw(record{field: raw(result)})}) }
	alarm, exists := a.alarms[id]
	switch field {
	case "instanceAlarms":
		items := []record{}
		for _, id := range keys(a.alarms) {
			items = append(items, a.alarms[id])
		}
		give(record{"cursor": raw(record{}), "items": raw(items)})
		return
	case "instanceAlarm":
		if exists {
			give(alarm)
		} else {
			fail(w, http.StatusOK, "not found")
		}
		return
	case "createInstanceAlarm":
		id = uuid.NewString()
		fallthrough
	case "updateInstanceAlarm":
		alarm = record{"id": raw(id)}
		maps.Copy(alarm, request.Variables.Input)
		a.alarms[id] = alarm
	case "deleteInstanceAlarm":
		delete(a.alarms, id)
	default:
		fail(w, http.StatusOK, unsupported)
		return
	}
	give(record{"result": raw(alarm), "successful": raw(true), "messages": raw([]record{})})
}
