package change

import (
	"encoding/json"
	"maps"
	"slices"
)

// SameState reports whether two state files have the same content, ignoring the engine version, serial, lineage and
// ordering. Fields that Terrace does not know count too. A file that cannot be read equals no other.
func SameState(a, b []byte) bool {
	first, second := canonicalState(a), canonicalState(b)
	return first != "" && first == second
}

type jsonObject = map[string]any

// canonicalState returns a state in a canonical form, or "" if it cannot be read.
func canonicalState(raw []byte) string {
	var doc document
	_ = doc.UnmarshalJSON(raw) // what is not JSON is no object either
	state, isObject := doc.data.(jsonObject)
	if !isObject || state["encrypted_data"] != nil {
		return ""
	}
	for _, name := range []string{"terraform_version", "serial", "lineage"} {
		delete(state, name)
	}
	state["resources"] = sortedItems(state["resources"], canonicalResource)
	state["check_results"] = sortedItems(state["check_results"], canonicalCheck)
	return toJSON(withoutZeros(state))
}

func canonicalResource(resource jsonObject) jsonObject {
	instances := sortedItems(resource["instances"], func(instance jsonObject) jsonObject {
		for _, name := range []string{"dependencies", "sensitive_attributes"} {
			instance[name] = sortedItems(instance[name], nil)
		}
		instance["index_key"] = toJSON(instance["index_key"]) // 0 and "" are keys
		return instance
	})
	if len(instances) == 0 {
		return nil
	}
	resource["instances"] = instances
	return resource
}

// canonicalCheck reduces a condition outside a check block to whether it failed. An apply records the conditions that it did
// not need to evaluate as unknown, although its plan passed them.
func canonicalCheck(result jsonObject) jsonObject {
	if result["object_kind"] != checkBlock {
		status, _ := result["status"].(string)
		return jsonObject{"config_addr": result["config_addr"], "fails": fails(status)}
	}
	result["objects"] = sortedItems(result["objects"], func(object jsonObject) jsonObject {
		object["failure_messages"] = sortedItems(object["failure_messages"], nil)
		return object
	})
	return result
}

// sortedItems encodes the items of a list and sorts them. Objects first go through reduce, and are dropped if that gives
// nil.
func sortedItems(list any, reduce func(jsonObject) jsonObject) (encoded []any) {
	items, _ := list.([]any)
	var texts []string
	for _, item := range items {
		if object, isObject := item.(jsonObject); isObject && reduce != nil {
			object = reduce(object)
			if object == nil {
				continue
			}
			item = withoutZeros(object)
		}
		texts = append(texts, toJSON(item))
	}
	slices.Sort(texts)
	for _, text := range texts {
		encoded = append(encoded, json.RawMessage(text))
	}
	return encoded
}

// withoutZeros drops the fields that some versions of the engines write, and others leave out.
func withoutZeros(object jsonObject) jsonObject {
	maps.DeleteFunc(object, func(_ string, field any) bool {
		switch field := field.(type) {
		case []any:
			return len(field) == 0
		case jsonObject:
			return len(field) == 0
		}
		return field == nil || field == false || field == "" || field == json.Number("0")
	})
	return object
}

func toJSON(data any) string {
	text, _ := json.Marshal(data) // it was decoded from JSON
	return string(text)
}
